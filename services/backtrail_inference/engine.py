"""The small engine as a backend of the model client. The model runs on a thread of its own."""

import asyncio
import queue
import threading
from concurrent.futures import Future

import numpy as np
import torch
from jinja2 import TemplateError
from llguidance.hf import from_tokenizer

from backtrail.errors import CallError, ContextOverflowError, RefusedError
from backtrail.llm.request import ModelInfo, Reply, Request
from backtrail_inference.sampling import Sample
from backtrail_inference.scheduler import Generation, Scheduler
from backtrail_inference.weights import Weights

_CPU_CACHE_BYTES = 2 * 2**30
_MOST_CHARACTERS_A_TOKEN = 32


class SmallEngine:
    def __init__(self, weights: Weights, context_tokens: int | None = None, step_tokens: int = 512) -> None:
        model, self._tokenizer = weights.model, weights.tokenizer
        self.info = ModelInfo(
            name=weights.name,
            identity=weights.identity,
            context_tokens=context_tokens or model.config.max_position_embeddings,
            max_samples=64,
            max_in_flight=32,
        )
        declared = model.generation_config.eos_token_id
        ends = [self._tokenizer.eos_token_id, *(declared if isinstance(declared, list) else [declared])]
        self._ends = frozenset(token for token in ends if token is not None)
        size = max(model.config.vocab_size, len(self._tokenizer))
        self._vocabulary = from_tokenizer(self._tokenizer, n_vocab=size)
        on_gpu = model.device.type == "cuda"
        cache_bytes = int(0.6 * torch.cuda.mem_get_info()[0]) if on_gpu else _CPU_CACHE_BYTES
        self._scheduler = Scheduler(model, cache_bytes, step_tokens)
        self._inbox: queue.SimpleQueue[Generation | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="small-engine", daemon=True)
        self._thread.start()

    async def complete(self, request: Request) -> Reply:
        try:
            chat = self._tokenizer.apply_chat_template(
                [message.model_dump() for message in request.messages],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except TemplateError as error:
            raise RefusedError(f"the model's chat template refuses these messages: {error}") from error
        if len(chat) + len(request.prefill) > _MOST_CHARACTERS_A_TOKEN * self.info.context_tokens:
            raise ContextOverflowError(f"the prompt does not fit a context of {self.info.context_tokens}")
        prompt = np.array(self._tokenizer.encode(f"{chat}{request.prefill}", add_special_tokens=False))
        max_tokens = min(request.max_tokens, self.info.context_tokens - len(prompt))
        if max_tokens < 1:
            raise ContextOverflowError(
                f"a prompt of {len(prompt)} tokens does not fit a context of {self.info.context_tokens}"
            )
        samples = [Sample(request, index, self._vocabulary, self._ends, max_tokens) for index in range(request.samples)]
        reply: Future[Reply] = Future()
        # Marked as running, so that a caller who gives up cannot cancel it under the engine's thread.
        reply.set_running_or_notify_cancel()
        self._inbox.put(Generation(prompt, samples, max_tokens, reply))
        return await asyncio.wrap_future(reply)

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    def _serve(self) -> None:
        scheduler = self._scheduler
        while True:
            while not self._inbox.empty() or not (scheduler.waiting or scheduler.running):
                if (generation := self._inbox.get()) is None:
                    return
                scheduler.waiting.append(generation)
            try:
                scheduler.step()
            # Whatever broke the pass, such as a full GPU, its callers must hear of it and not wait for ever.
            except Exception as error:
                for failed in list(scheduler.running) or [scheduler.waiting.popleft()]:
                    failed.reply.set_exception(CallError(f"the small engine failed: {error}"))
                scheduler.running.clear()
