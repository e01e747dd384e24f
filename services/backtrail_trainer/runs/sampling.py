"""Sampling from the weights that are being trained: by TRL's vLLM, or else by transformers."""

from copy import deepcopy
from typing import Any

import torch
from accelerate.utils import gather_object
from trl.models.utils import unwrap_model_for_generation
from trl.trainer.utils import pad

from backtrail_trainer.runs.actor import Sampled

_PROMPT_TOKENS_AT_ONCE = 65_536


def sample(trainer: Any, prompts: list[list[int]], stops: tuple[str, ...]) -> list[Sampled]:
    """Validation is greedy. Sharded weights need every process in each call, so one with no prompt makes one up."""
    if not any(gather_object([bool(prompts)])):
        return []
    asked, greedy = prompts or [[trainer.eos_token_ids[0]]], not trainer.model.training
    return (_by_vllm if trainer.use_vllm else _by_transformers)(trainer, asked, stops, greedy)[: len(prompts)]


def _by_vllm(trainer: Any, prompts: list[list[int]], stops: tuple[str, ...], greedy: bool) -> list[Sampled]:
    engine, before = trainer.vllm_generation, trainer.vllm_generation.generation_kwargs
    # With a server, the first process's settings stand for all.
    stopping = sorted({stop for own in gather_object([stops]) for stop in own})
    engine.generation_kwargs = before | {"stop": stopping} | ({"temperature": 0.0} if greedy else {})
    try:
        _, completions, logprobs, *_ = engine.generate(prompts=prompts, images=None, num_generations=1)
    finally:
        engine.generation_kwargs = before
    return [(list(ids), [top[0] for top in own]) for ids, own in zip(completions, logprobs, strict=True)]


def _by_transformers(trainer: Any, prompts: list[list[int]], stops: tuple[str, ...], greedy: bool) -> list[Sampled]:
    config, tokenizer = deepcopy(trainer.generation_config), trainer.processing_class
    config.update(stop_strings=list(stops) or None, do_sample=not greedy, use_cache=True)
    sharded = trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled
    size = len(prompts) if sharded else max(1, _PROMPT_TOKENS_AT_ONCE // max(map(len, prompts)))
    sampled: list[Sampled] = []
    with (
        unwrap_model_for_generation(
            trainer.model_wrapped,
            trainer.accelerator,
            generation_kwargs=trainer.generation_kwargs | {"do_sample": not greedy},
            gradient_checkpointing_kwargs=trainer.args.gradient_checkpointing_kwargs,
        ) as model,
        torch.no_grad(),
    ):
        for at in range(0, len(prompts), size):
            rows = [torch.tensor(ids, device=trainer.accelerator.device) for ids in prompts[at : at + size]]
            ids = pad(rows, tokenizer.pad_token_id, "left")
            mask = pad(list(map(torch.ones_like, rows)), 0, "left")
            output = model.generate(input_ids=ids, attention_mask=mask, generation_config=config, tokenizer=tokenizer)
            sampled += [(row, None) for row in output[:, ids.size(1) :].tolist()]
    return sampled
