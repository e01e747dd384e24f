"""Watching a run: its curves and progress, the end of it at the first NaN, and the sealing of each checkpoint."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from backtrail.records.training import Checkpoint
from backtrail_trainer.folder import RunFolder, seal
from backtrail_trainer.launch import PROGRESS, TrainingError

_SHOWN = ("loss", "reward", "grad_norm", "agent/exact_match", "agent/searches", "agent/valid_calls")


@dataclass
class Watch(TrainerCallback):
    folder: RunFolder
    record: Callable[[int, int], Checkpoint]
    keep: int
    accelerator: Any
    _began: tuple[int, float] = (0, 0.0)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._began = state.global_step, time.monotonic()
        if state.is_world_process_zero:
            # The steps after the checkpoint are about to be taken again.
            self.folder.add_points((point | {"steps": state.max_steps} for point in state.log_history), anew=True)
            print(f"{PROGRESS}beginning at step {state.global_step} of {state.max_steps}", flush=True)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any) -> None:
        last = state.global_step >= state.max_steps
        control.should_evaluate |= last and args.eval_strategy != "no"
        if control.should_save or last:
            own = (getattr(weight, "_local_tensor", weight) for weight in parts["model"].parameters())
            if not all(torch.isfinite(weight).all() for weight in own):
                raise _diverged("a weight", state)

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any) -> None:
        """The trainer logs a step before it saves it. With fp16, an overflow is normal, and that step is skipped."""
        logs = parts["logs"]
        for name in ("loss", "eval_loss") if args.fp16 else ("loss", "eval_loss", "grad_norm"):
            if not math.isfinite(logs.get(name, 0.0)):
                raise _diverged(f"the {name}", state)
        if state.is_world_process_zero and "train_runtime" not in logs:
            self.folder.add_points([logs | {"step": state.global_step, "steps": state.max_steps}])
            names = [name for own in _SHOWN for name in (own, f"eval_{own}") if name in logs]
            figures = ", ".join(f"{name.replace('agent/', '')} {logs[name]:.4g}" for name in names)
            print(f"{PROGRESS}step {state.global_step}/{state.max_steps}: {figures}{self._left(state)}", flush=True)

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.accelerator.wait_for_everyone()
        if state.is_world_process_zero:
            seal(self.folder.path / f"checkpoint-{state.global_step}", self.record(state.global_step, state.max_steps))
            self.folder.tidy(self.keep)
        self.accelerator.wait_for_everyone()

    def _left(self, state: TrainerState) -> str:
        if not (taken := state.global_step - self._began[0]):
            # The first validation is no part of a step's time.
            self._began = state.global_step, time.monotonic()
            return ""
        seconds = (time.monotonic() - self._began[1]) / taken * (state.max_steps - state.global_step)
        return f" | {timedelta(seconds=round(seconds))} left"


def _diverged(what: str, state: TrainerState) -> TrainingError:
    return TrainingError(f"{what} is NaN or infinite at step {state.global_step}; try a lower learning_rate")
