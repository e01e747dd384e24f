"""A natural-language-inference classifier as a backend, so that its verdicts are journalled like any model's."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from backtrail.errors import InputError
from backtrail.llm.batching import Batcher
from backtrail.llm.request import Choice, ModelInfo, Reply, Request
from backtrail.records.usage import Usage
from backtrail.store.hub import locate
from backtrail_inference.weights import precision

_MOST_TOKENS = 512
_PADDED_TOGETHER = 8


class NliEngine:
    """A request's two messages are the premise and the hypothesis. Its work is no part of a batch's usage or cost."""

    def __init__(self, name: str) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            folder, identity = locate(name)
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            model = AutoModelForSequenceClassification.from_pretrained(
                folder, dtype=precision(), trust_remote_code=False
            )
        # The hub client and the loaders raise many unrelated types for a wrong name or a damaged folder.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot load nli_model {name!r}; name another, or set it to off ({cause})") from error
        self._labels = [label.lower() for _, label in sorted(model.config.id2label.items())]
        if "entailment" not in self._labels:
            raise InputError(f"nli_model {name!r} has no label named entailment")
        self._model = model.to(self._device).eval()
        self._batcher = Batcher(self._classified, size=64, lanes=1)
        self.info = ModelInfo(name=name, identity=identity, context_tokens=2**30)

    async def complete(self, request: Request) -> Reply:
        premise, hypothesis = (message.content for message in request.messages)
        (logprobs,) = await self._batcher.map([(premise, hypothesis)])
        labelled = tuple(zip(self._labels, logprobs, strict=True))
        return Reply(choices=(Choice(text="", finish="stop", first_token=labelled),), usage=Usage())

    @torch.inference_mode()
    def _classified(self, pairs: list[tuple[str, str]]) -> list[list[float]]:
        order, found = sorted(range(len(pairs)), key=lambda at: sum(map(len, pairs[at]))), dict[int, list[float]]()
        for start in range(0, len(order), _PADDED_TOGETHER):
            chosen = order[start : start + _PADDED_TOGETHER]
            texts = ([pairs[at][side] for at in chosen] for side in (0, 1))
            inputs = self._tokenizer(
                *texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            )
            logits = self._model(**inputs.to(self._device)).logits
            found.update(zip(chosen, logits.float().log_softmax(-1).tolist(), strict=True))
        return [found[at] for at in range(len(pairs))]
