"""One sample of one request: choosing its tokens and knowing when it ends."""

from typing import Literal

import torch
from llguidance import LLMatcher, LLTokenizer
from torch import Tensor

from backtrail.errors import RefusedError
from backtrail.llm.request import Choice, Request

_NUCLEUS_LIMIT = 256


class Sample:
    def __init__(
        self, request: Request, index: int, vocabulary: LLTokenizer, ends: frozenset[int], max_tokens: int
    ) -> None:
        self.tokens: list[int] = []
        self.finish: Literal["stop", "length"] | None = None
        self._request = request
        self._vocabulary = vocabulary
        self._ends = ends
        self._max_tokens = max_tokens
        self._text = b""
        self._first_token: tuple[tuple[str, float], ...] = ()
        self._random = torch.Generator().manual_seed(request.seed + index)
        self._grammar = None
        if request.json_schema is not None:
            # Free whitespace lets a small model loop on it until the tokens run out.
            try:
                grammar = LLMatcher.grammar_from_json_schema(
                    request.json_schema,
                    defaults={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
                )
            except ValueError as error:
                raise RefusedError(f"unusable JSON schema: {error}") from error
            self._grammar = LLMatcher(vocabulary, grammar, log_level=0)
            if self._grammar.is_error():
                raise RefusedError(f"unusable JSON schema: {self._grammar.get_error()}")

    def advance(self, logits: Tensor) -> None:
        """Take the next token, given the model's logits for it."""
        if self._request.top_logprobs and not self.tokens:
            best = logits.log_softmax(-1).topk(self._request.top_logprobs)
            names = (self._vocabulary.decode_str([token]) for token in best.indices.tolist())
            self._first_token = tuple(zip(names, best.values.tolist(), strict=True))
        token = self._pick(logits)
        self.tokens.append(token)
        if token in self._ends:
            self.finish = "stop"
            return
        self._text += self._vocabulary.decode_bytes([token])
        stops = [at for stop in self._request.stop if (at := self._text.find(stop.encode())) >= 0]
        if self._grammar:
            self._grammar.consume_token(token)
        if stops or (self._grammar and self._grammar.is_stopped()):
            self._text = self._text[: min(stops, default=None)]
            self.finish = "stop"
        elif len(self.tokens) >= self._max_tokens:
            self.finish = "length"

    def choice(self) -> Choice:
        text = self._text.decode(errors="replace")
        return Choice(text=text, finish=self.finish or "aborted", first_token=self._first_token)

    def _pick(self, logits: Tensor) -> int:
        if self._grammar:
            allowed = torch.frombuffer(bytearray(self._grammar.compute_logit_bias()), dtype=torch.uint8)
            logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
        if self._request.temperature == 0:
            return int(logits.argmax())
        best = (logits / self._request.temperature).softmax(-1).topk(min(_NUCLEUS_LIMIT, len(logits)))
        nucleus = best.values * (best.values.cumsum(0) - best.values < self._request.top_p)
        return int(best.indices[torch.multinomial(nucleus, 1, generator=self._random)])
