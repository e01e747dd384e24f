"""The three rewards of GRPO."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

from accelerate.utils import gather_object

from backtrail.agent.answering import as_rollout, is_right
from backtrail.agent.loop import Play
from backtrail.agent.researching import Researching, draft_of
from backtrail.client.verifier import AsyncVerifier
from backtrail.integrations.backoff import Sample, UnscoredWatch
from backtrail.integrations.trl import EviBackTrainer
from backtrail.records.verifying import MAX_DRAFT_CHARACTERS
from backtrail_trainer.runs.rollouts import AnsweringRollouts, ResearchingRollouts

_TRACES_A_REQUEST = 64


def exact_match_reward(rollouts: AnsweringRollouts) -> Callable[..., list[float | None]]:
    def exact_match(log_metric: Callable[[str, float], None], **_: Any) -> list[float | None]:
        hits, size = list(map(is_right, rollouts.plays)), rollouts.recipe.group_size
        everyone = gather_object(hits)
        groups = [everyone[at : at + size] for at in range(0, len(everyone), size)]
        log_metric("agent/all_zero_groups", sum(not any(group) for group in groups) / len(groups))
        return [float(hit) for hit in hits]

    return exact_match


class BackoffTrainer(EviBackTrainer):
    """The loop knows what the environment returned, so nothing need be read back from the tokens."""

    def samples(self, *_: Any) -> list[Sample]:
        assert isinstance(self.rollout_func, AnsweringRollouts)
        asked = ((play.task.question, as_rollout(play)) for play in self.rollout_func.plays)
        return [Sample(question.text, list(question.references), rollout) for question, rollout in asked]


def verifier_reward(rollouts: ResearchingRollouts) -> Callable[..., list[float | None]]:
    verifier, watch = AsyncVerifier(os.environ.get("BACKTRAIL_VERIFIER_URL")), UnscoredWatch(judge="verifier")

    def verified(**_: Any) -> list[float | None]:
        """A rollout with an invalid call or no draft would trip a gate, so it gets 0 unasked."""
        asked = [play for play in rollouts.plays if draft_of(play) and not play.task.invalid_calls]
        parts = (asked[at : at + _TRACES_A_REQUEST] for at in range(0, len(asked), _TRACES_A_REQUEST))
        found = [one for part in parts for one in asyncio.run(verifier.trajectories(list(map(_trace, part))))]
        watch.count(
            [one.reward is None for one in found], next((one.reasons[0] for one in found if one.reward is None), None)
        )
        rewards = {play: one.reward for play, one in zip(asked, found, strict=True)}
        return [rewards.get(play, 0.0) for play in rollouts.plays]

    return verified


def _trace(play: Play[Researching]) -> dict[str, Any]:
    assignment = play.task.assignment
    return assignment.model_dump(mode="json", include={"system", "task", "domain", "rubric"}) | {
        "steps": [step.model_dump(mode="json") for step in play.task.transcript.steps],
        "draft": (draft_of(play) or "")[:MAX_DRAFT_CHARACTERS],
        "not_after": assignment.scope.not_after,
    }
