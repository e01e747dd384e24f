"""GRPO over multi-turn rollouts."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from backtrail.client.teacher import AsyncTeacher
from backtrail.errors import InputError
from backtrail.records.training import GrpoRecipe
from backtrail_trainer.runs.rewards import BackoffTrainer, exact_match_reward, verifier_reward
from backtrail_trainer.runs.rollouts import AnsweringRollouts, ResearchingRollouts
from backtrail_trainer.runs.session import Session

PAPERS_RATE = 1e-6
_VALIDATED_AT_ONCE = 64


def grpo_trainer(session: Session) -> GRPOTrainer:
    recipe, folder = session.run.recipe, Path(session.run.data_folder)
    assert isinstance(recipe, GrpoRecipe)
    train, validation = (_prompts(folder / f"{split}.jsonl") for split in ("train", "validation"))
    assert train is not None
    shape = ResearchingRollouts if recipe.reward == "verifier" else AnsweringRollouts
    rollouts = shape(recipe, session.renderer, session.run)
    questions = min(recipe.questions_per_step, len(train))
    each, left_over = divmod(questions * recipe.group_size, session.processes)
    if left_over:
        raise InputError(f"{questions} groups of {recipe.group_size} do not divide among {session.processes} processes")
    micro_batch = max(size for size in range(1, min(each, recipe.micro_batch) + 1) if each % size == 0)
    own: dict[str, Any] = {
        "num_generations": recipe.group_size,
        "num_generations_eval": 1,
        "per_device_train_batch_size": micro_batch,
        "per_device_eval_batch_size": _VALIDATED_AT_ONCE if torch.cuda.is_available() else 4 * micro_batch,
        "gradient_accumulation_steps": each // micro_batch,
        "lr_scheduler_type": "constant",
        "max_completion_length": rollouts.turn_tokens,
        "temperature": recipe.temperature,
        "beta": recipe.kl,
        "scale_rewards": "none" if recipe.reward == "eviback" else "group",
        "disable_dropout": True,
        "use_vllm": torch.cuda.is_available() and find_spec("vllm") is not None,
        "vllm_max_model_length": rollouts.max_tokens,
    }
    # TRL leaves out the questions that do not fill a step.
    steps = session.steps(len(train) // questions, 1)
    config = session.configure(GRPOConfig, steps, PAPERS_RATE, validation is not None, own)
    if config.mask_truncated_completions:
        raise InputError(
            "setting launch.trl.mask_truncated_completions: every rollout ends at a tag, and would be masked"
        )
    model = str(session.weights)
    parts: dict[str, Any] = {
        "args": config,
        "train_dataset": train,
        "eval_dataset": validation,
        "processing_class": session.renderer.tokenizer,
        "peft_config": session.lora(),
        "rollout_func": rollouts,
    }
    if isinstance(rollouts, ResearchingRollouts):
        return GRPOTrainer(model, reward_funcs=verifier_reward(rollouts), **parts)
    if recipe.reward == "em":
        return GRPOTrainer(model, reward_funcs=exact_match_reward(rollouts), **parts)
    return BackoffTrainer(
        model, teacher=AsyncTeacher(policy=recipe.policy), advantage_scale=recipe.advantage_scale, **parts
    )


def _prompts(path: Path) -> Dataset | None:
    lines = [line.decode() for line in path.read_bytes().splitlines()]
    return Dataset.from_dict({"prompt": lines}) if lines else None
