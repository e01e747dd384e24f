"""verl: an agent loop, a reward manager and an advantage estimator. Importing this module registers them.

verl scores one rollout at a time, on any of its workers, so the manager gives each its eager reward and the
estimator puts the groups together.
"""

import os
from collections import defaultdict
from typing import Any

import torch
from verl.experimental.agent_loop.agent_loop import register as register_agent_loop
from verl.experimental.agent_loop.tool_agent_loop import ToolAgentLoop
from verl.experimental.reward_loop.reward_manager import register as register_manager
from verl.experimental.reward_loop.reward_manager.base import RewardManagerBase
from verl.trainer.ppo.core_algos import register_adv_est

from backtrail.client.teacher import AsyncTeacher
from backtrail.errors import ServiceError
from backtrail.integrations.backoff import (
    Sample,
    TrainerSettingsError,
    UnscoredWatch,
    masked_rollout,
    question_of,
    references_of,
    require,
)
from backtrail.records.teacher import ScoredRollout
from backtrail.scoring.advantages import HIT, LAMBDA, group_advantages

NAME = "eviback"
UNSCORED = -1.0
"""The estimator sees only numbers, so this one, which no reward can be, stands for an unscored rollout."""
_MASK_FIELD = "eviback_response_mask"
_MOST_TEACHER_REWARD = 0.2 + 1e-6
_watch = UnscoredWatch()


class PassesMask:
    """Put this before any agent loop's class. verl does not hand the loss mask to a reward manager by itself."""

    async def run(self, *arguments: Any, **options: Any) -> Any:
        output = await super().run(*arguments, **options)  # type: ignore[misc]
        output.extra_fields[_MASK_FIELD] = list(output.response_mask)
        return output


@register_agent_loop(NAME)
class EviBackAgentLoop(PassesMask, ToolAgentLoop):
    pass


@register_manager(NAME)
class EviBackRewardManager(RewardManagerBase):
    def __init__(self, config: Any, tokenizer: Any, compute_score: Any = None, **_: Any) -> None:
        algorithm = config.algorithm
        filtering = algorithm.get("filter_groups") or {}
        require(
            "verl",
            {
                f"set algorithm.adv_estimator={NAME}": algorithm.adv_estimator == NAME,
                "set algorithm.use_kl_in_reward=false": not algorithm.get("use_kl_in_reward"),
                "set algorithm.filter_groups.enable=false": not filtering.get("enable"),
            },
        )
        super().__init__(config, tokenizer, compute_score)
        self._teacher = AsyncTeacher()

    async def run_single(self, data: Any) -> dict[str, Any]:
        item = data[len(data) - 1]
        fields, responses = item.non_tensor_batch, item.batch["responses"]
        length = int(item.batch["attention_mask"][-len(responses) :].sum())
        if "response_mask" in item.batch:
            mask = item.batch["response_mask"].tolist()
        elif (mask := (fields.get("tool_extra_fields") or {}).get(_MASK_FIELD)) is None:
            raise TrainerSettingsError(
                f"no loss mask reached the reward; set actor_rollout_ref.rollout.agent.default_agent_loop={NAME}"
            )
        sample = Sample(
            question_of(fields.get("raw_prompt", ""), fields, fields.get("extra_info")),
            references_of(fields["reward_model"]),
            masked_rollout(responses[:length].tolist(), mask[:length], self.tokenizer),
        )
        try:
            scored: ScoredRollout = await self._teacher.score_rollout(
                sample.question, sample.references, sample.rollout
            )
        # verl would drop the prompt and train on. As unscored, it reaches the estimator, which stops the run.
        except ServiceError:
            scored = ScoredRollout(answer=None, em=sample.em, searches=0, reward=HIT if sample.em else None)
        # verl takes the keys from its first sample, so every sample has them all. Validation reports `acc`.
        extra = {
            "acc": float(scored.em),
            "insufficient": float(scored.status == "I"),
            "unscored": float(scored.reward is None),
            "searches": float(scored.searches),
        }
        return {"reward_score": UNSCORED if scored.reward is None else scored.reward, "reward_extra_info": extra}


@register_adv_est(NAME)
def eviback_advantages(
    token_level_rewards: torch.Tensor, response_mask: torch.Tensor, index: Any, **_: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    totals: list[float] = token_level_rewards.sum(dim=-1).tolist()
    ours = all(total in (HIT, UNSCORED) or 0 <= total <= _MOST_TEACHER_REWARD for total in totals)
    require("verl", {f"use reward.reward_manager.name={NAME}, and add nothing to its rewards": ours})
    rows: defaultdict[object, list[int]] = defaultdict(list)
    for row, uid in enumerate(index):
        rows[uid].append(row)

    scale = float(os.environ.get("BACKTRAIL_TEACHER_ADVANTAGE_SCALE", LAMBDA))
    advantages, unscored = [0.0] * len(totals), []
    for members in rows.values():
        rewards = [None if totals[row] == UNSCORED else totals[row] for row in members]
        unscored += [reward is None for reward in rewards if HIT not in rewards]
        for row, advantage in zip(members, group_advantages(rewards, scale), strict=True):
            advantages[row] = advantage
    _watch.count(unscored)
    spread = token_level_rewards.new_tensor(advantages).unsqueeze(-1) * response_mask
    return spread, spread
