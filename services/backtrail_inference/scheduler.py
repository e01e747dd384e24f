"""Continuous batching: which tokens go into the next forward pass."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel

from backtrail.llm.request import Reply
from backtrail.records.usage import Usage
from backtrail_inference.attention import PROMPT, KeyValues
from backtrail_inference.prefixes import PrefixCache, Tokens, shared_length
from backtrail_inference.sampling import Sample

_WORTH_WAITING = 24
"""A request waits for a running one if that saves it this many prompt tokens."""


@dataclass(eq=False)
class Generation:
    prompt: Tokens
    samples: list[Sample]
    max_tokens: int
    reply: Future[Reply]
    cached_tokens: int = 0

    @property
    def slots(self) -> int:
        return len(self.prompt) + len(self.samples) * self.max_tokens


class Scheduler:
    def __init__(self, model: PreTrainedModel, cache_bytes: int, step_tokens: int) -> None:
        config = model.config
        self.waiting: deque[Generation] = deque()
        self.running: dict[Generation, KeyValues] = {}
        self._model = model
        self._step_tokens = step_tokens
        self._layers = config.num_hidden_layers
        self._heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        self._width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        # Half of the memory is for running requests, and half for the prompts of finished ones.
        slot_bytes = 2 * self._layers * self._heads * self._width * model.dtype.itemsize
        self._max_slots = cache_bytes // 2 // slot_bytes
        self._prefixes = PrefixCache(cache_bytes // 2)

    @torch.inference_mode()
    def step(self) -> None:
        """One forward pass: a token for every open sample, and as much of the prompts as fits."""
        self._admit()
        tokens: list[int] = []
        positions: list[int] = []
        spans = []
        readers: list[tuple[int, list[Sample]]] = []
        prefilled = []
        room = self._step_tokens
        for generation, cache in self.running.items():
            prompt, start = generation.prompt, len(tokens)
            if cache.length >= len(prompt):
                owners = [index for index, sample in enumerate(generation.samples) if not sample.finish]
                for sample in (generation.samples[index] for index in owners):
                    readers.append((len(tokens), [sample]))
                    tokens.append(sample.tokens[-1])
                    positions.append(len(prompt) + len(sample.tokens) - 1)
            elif room:
                end = min(len(prompt), cache.length + room)
                room -= end - cache.length
                owners = [PROMPT] * (end - cache.length)
                tokens += prompt[cache.length : end].tolist()
                positions += range(cache.length, end)
                if end == len(prompt):
                    readers.append((len(tokens) - 1, generation.samples))
                    prefilled.append(generation)
            else:
                continue
            spans.append(cache.extend(owners, positions[start:]))

        device = self._model.device
        logits = self._model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            logits_to_keep=torch.tensor([row for row, _ in readers], dtype=torch.long, device=device),
            use_cache=False,
            spans=spans,
        ).logits[0]
        for row, (_, samples) in zip(logits.float().cpu(), readers, strict=True):
            for sample in samples:
                sample.advance(row)
        for generation in prefilled:
            self._prefixes.add(generation.prompt, self.running[generation].storage)
        for generation in [g for g in self.running if all(sample.finish for sample in g.samples)]:
            self._finish(generation)

    def _admit(self) -> None:
        used = sum(generation.slots for generation in self.running)
        prefilling = [g for g, cache in self.running.items() if cache.length < len(g.prompt)]
        backlog = sum(len(g.prompt) - self.running[g].length for g in prefilling)
        for generation in list(self.waiting):
            if self.running and (backlog >= self._step_tokens or used + generation.slots > self._max_slots):
                return
            # The last prompt token is always computed, since its logits are needed.
            prefix = self._prefixes.longest(generation.prompt[:-1])
            known = 0 if prefix is None else prefix.shape[4]
            if any(shared_length(g.prompt, generation.prompt) >= known + _WORTH_WAITING for g in prefilling):
                continue
            shape = (self._layers, 2, 1, self._heads, generation.slots, self._width)
            cache = KeyValues(torch.empty(shape, dtype=self._model.dtype, device=self._model.device))
            if prefix is not None:
                cache.adopt(prefix)
            generation.cached_tokens = known
            self.waiting.remove(generation)
            self.running[generation] = cache
            prefilling.append(generation)
            used += generation.slots
            backlog += len(generation.prompt) - known

    def _finish(self, generation: Generation) -> None:
        del self.running[generation]
        usage = Usage(
            calls=1,
            prompt_tokens=len(generation.prompt),
            cached_tokens=generation.cached_tokens,
            completion_tokens=sum(len(sample.tokens) for sample in generation.samples),
        )
        choices = tuple(sample.choice() for sample in generation.samples)
        generation.reply.set_result(Reply(choices=choices, usage=usage))
