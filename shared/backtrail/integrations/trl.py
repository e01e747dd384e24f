"""TRL: a `GRPOTrainer` whose reward is EviBack's."""

from collections.abc import Callable
from typing import Any

from accelerate.utils import broadcast_object_list, gather_object
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from backtrail.client.teacher import AsyncTeacher, wait_for
from backtrail.errors import InputError
from backtrail.integrations.backoff import (
    Backoff,
    Sample,
    masked_rollout,
    question_of,
    references_of,
    require,
    to_centre,
)
from backtrail.records.teacher import Rollout, ScoredRollout

_MASK = 2
"""Its place in what `GRPOTrainer._generate` returns. TRL has no public way to hand it to a reward."""


class EviBackTrainer(GRPOTrainer):
    """It takes `GRPOTrainer`'s arguments, but for `reward_funcs`."""

    def __init__(
        self,
        model: Any,
        *,
        args: GRPOConfig,
        teacher: AsyncTeacher | None = None,
        advantage_scale: float | None = None,
        max_unscored: float | None = None,
        **arguments: Any,
    ) -> None:
        require(
            "TRL",
            {
                'set scale_rewards="none"': args.scale_rewards == "none",
                'keep multi_objective_aggregation="sum_then_normalize"': (
                    args.multi_objective_aggregation == "sum_then_normalize"
                ),
                "leave reward_weights unset": args.reward_weights in (None, [1.0]),
                "pass no reward_funcs": "reward_funcs" not in arguments,
            },
        )
        self._backoff = Backoff(teacher, advantage_scale, max_unscored)
        self._loss_masks: list[list[int]] | None = None
        super().__init__(model, reward_funcs=[self.eviback], args=args, **arguments)
        require("TRL", {"give the environments no get_reward": len(self.reward_funcs) == 1})

    def _generate(self, *arguments: Any, **options: Any) -> Any:
        generated = super()._generate(*arguments, **options)
        self._loss_masks = generated[_MASK]
        if self.rollout_func is not None and self._loss_masks is None:
            raise InputError("rollout_func must return env_mask, which tells evidence from what the actor wrote")
        return generated

    def eviback(
        self,
        prompts: list[Any],
        completions: list[Any],
        completion_ids: list[list[int]],
        log_metric: Callable[[str, float], None],
        **columns: Any,
    ) -> list[float | None]:
        samples = self.samples(prompts, completions, completion_ids, columns)
        if not (self.model and self.model.training):
            return [float(sample.em) for sample in samples]

        # A group can span processes, so the main one scores the whole step.
        size, everyone = self.num_generations, gather_object(samples)
        outcome: list[Any] = [None]
        if self.accelerator.is_main_process:
            try:
                outcome = [wait_for(self._backoff.score(everyone, lambda at: at // size))]
            # The other processes must stop too, and not wait for this one for ever.
            except Exception as error:
                outcome = [error]
        (scored,) = broadcast_object_list(outcome)
        if isinstance(scored, Exception):
            raise scored
        for name, value in _metrics(scored).items():
            # Plain evidence does not tell how many searches found it.
            if name != "searches" or samples[0].rollout.evidence is None:
                log_metric(f"eviback/{name}", value)
        rewards = [reward for at in range(0, len(scored), size) for reward in to_centre(scored[at : at + size])]
        start = self.accelerator.process_index * len(samples)
        return [*rewards[start : start + len(samples)]]

    def samples(
        self, prompts: list[Any], completions: list[Any], completion_ids: list[list[int]], columns: dict[str, Any]
    ) -> list[Sample]:
        rows = [
            {name: values[at] for name, values in columns.items() if isinstance(values, list)}
            for at in range(len(prompts))
        ]
        return [
            Sample(
                question_of(prompts[at], row, row.get("extra_info")),
                references_of(row.get("reward_model") or row),
                self._rollout(at, prompts[at], completions[at], completion_ids[at]),
            )
            for at, row in enumerate(rows)
        ]

    def _rollout(self, at: int, prompt: Any, completion: Any, ids: list[int]) -> Rollout:
        if self.tools:
            return Rollout(messages=[*prompt, *completion])
        return masked_rollout(ids, self._loss_masks[at] if self._loss_masks else None, self.processing_class)


def _metrics(scored: list[ScoredRollout]) -> dict[str, float]:
    counts = {
        "exact_match": sum(rollout.em for rollout in scored),
        "fallback": sum(rollout.status is not None or rollout.reward is None for rollout in scored),
        "insufficient": sum(rollout.status == "I" for rollout in scored),
        "unscored": sum(rollout.reward is None for rollout in scored),
        "searches": sum(rollout.searches for rollout in scored),
    }
    return {name: count / len(scored) for name, count in counts.items()}
