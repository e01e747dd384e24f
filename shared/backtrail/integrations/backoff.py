"""What every integration shares: building rollouts from a loss mask, scoring groups, and stopping a bad run."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from backtrail.agent.rollouts import read_rollout
from backtrail.client.teacher import AsyncTeacher
from backtrail.errors import BacktrailError, InputError
from backtrail.records.teacher import Group, Rollout, ScoredRollout
from backtrail.scoring.answers import exact_match

_WINDOW = 512
_LEAST_WINDOW = 32
_QUESTION = re.compile(r"Question: ?(.+?)\s*(?:<\||\n\n|\Z)", re.DOTALL)


class TooManyUnscoredError(BacktrailError):
    """The teacher is failing, and the run would go on as plain GRPO without saying so."""


class TrainerSettingsError(InputError):
    """The trainer's settings would cancel lambda, or hide from the teacher the groups that it is for."""


def require(trainer: str, needs: Mapping[str, bool]) -> None:
    """`needs` says, for each setting as the user should make it, whether it is so."""
    if unmet := [need for need, met in needs.items() if not met]:
        raise TrainerSettingsError(f"EviBack's advantages would not survive {trainer}'s settings: {'; '.join(unmet)}")


def masked_rollout(ids: Sequence[int], mask: Sequence[int] | None, tokenizer: Any) -> Rollout:
    """The response as text, with a span for each run of tokens that the loss mask gives to the environment."""
    mask = [1] * len(ids) if mask is None else mask
    if len(mask) != len(ids):
        raise InputError(f"the loss mask has {len(mask)} entries for {len(ids)} tokens")
    text, spans = "", []
    for by_actor, run in groupby(zip(ids, mask, strict=True), key=lambda pair: bool(pair[1])):
        # Some protocols' tags are special tokens.
        piece = tokenizer.decode([token for token, _ in run], skip_special_tokens=False)
        if not by_actor:
            spans.append((len(text), len(text) + len(piece)))
        text += piece
    return Rollout(text=text, observation_spans=spans)


def references_of(label: Any) -> list[str]:
    """From a string, a list or an array, or a mapping such as Search-R1's `{"target": [...]}`."""
    if isinstance(label, Mapping):
        keys = ("references", "golden_answers", "target", "ground_truth", "answers", "answer")
        label = next((label[key] for key in keys if label.get(key) is not None), None)
        return references_of(label)
    values = [label] if isinstance(label, str | int | float) else () if label is None else label
    if not (references := [str(value) for value in values if str(value).strip()]):
        raise InputError("a sample has no reference answer; see the data that docs/trainers.md asks for")
    return references


def question_of(prompt: str | Iterable[Mapping[str, Any]], *fields: Any) -> str:
    """The first `question` among the fields; else what follows the prompt's last `Question:`; else the prompt."""
    for found in fields:
        if isinstance(found, Mapping) and found.get("question"):
            return str(found["question"])
    text = prompt if isinstance(prompt, str) else str([m["content"] for m in prompt if m["role"] == "user"][-1])
    asked = _QUESTION.match(text, max(text.rfind("Question:"), 0))
    return asked[1] if asked else text.strip()


@dataclass(frozen=True)
class Sample:
    question: str
    references: list[str]
    rollout: Rollout

    @property
    def em(self) -> int:
        return exact_match(read_rollout(self.rollout, self.question).answer, self.references)


class UnscoredWatch:
    """Counts the latest rollouts that needed the teacher, or another judge."""

    def __init__(self, max_share: float | None = None, judge: str = "teacher") -> None:
        self._judge = judge
        self._max_share = (
            float(os.environ.get("BACKTRAIL_TEACHER_MAX_UNSCORED", 0.2)) if max_share is None else max_share
        )
        self._unscored: deque[bool] = deque(maxlen=_WINDOW)

    def count(self, unscored: Sequence[bool], cause: str | None = None) -> None:
        self._unscored.extend(unscored)
        for latest in (unscored, self._unscored):
            if sum(latest) > self._max_share * max(len(latest), _LEAST_WINDOW):
                raise TooManyUnscoredError(
                    f"the {self._judge} left {sum(latest)} of the last {len(latest)} rollouts unscored"
                    + (f": {cause}" if cause else "; its audit log has the causes")
                )


class Backoff:
    def __init__(
        self,
        teacher: AsyncTeacher | None = None,
        advantage_scale: float | None = None,
        max_unscored: float | None = None,
    ) -> None:
        self._teacher = teacher or AsyncTeacher()
        self._advantage_scale = advantage_scale
        self._watch = UnscoredWatch(max_unscored)

    async def score(self, samples: Sequence[Sample], group_of: Callable[[int], object]) -> list[ScoredRollout]:
        """In the samples' order. `group_of` gives the group of the sample at each position."""
        members: dict[object, list[int]] = {}
        for at in range(len(samples)):
            members.setdefault(group_of(at), []).append(at)
        reply = await self._teacher.score_groups(
            [_group([samples[at] for at in places]) for places in members.values()], self._advantage_scale
        )
        asked = [rollout for group in reply.groups if group.fallback for rollout in group.rollouts]
        self._watch.count(
            [rollout.reward is None for rollout in asked], next((r.error for r in asked if r.error), None)
        )
        by_place = {
            at: rollout
            for places, group in zip(members.values(), reply.groups, strict=True)
            for at, rollout in zip(places, group.rollouts, strict=True)
        }
        return [by_place[at] for at in range(len(samples))]

    async def rewards_to_centre(self, samples: Sequence[Sample]) -> list[tuple[float, ScoredRollout]]:
        """For one group, in a trainer that only subtracts the group's mean. See `to_centre`."""
        scored = await self.score(samples, lambda at: 0)
        return list(zip(to_centre(scored), scored, strict=True))


def to_centre(group: Sequence[ScoredRollout]) -> list[float]:
    """Rewards that become the final advantages when their mean is subtracted.

    Advantages sum to zero, so any shift of a whole group would do. Shifting by the group's exact match makes the
    mean reward that the trainer logs, in training and in evaluation, the plain exact match.
    """
    accuracy = sum(rollout.em for rollout in group) / len(group)
    return [(rollout.advantage or 0.0) + accuracy for rollout in group]


def _group(samples: Sequence[Sample]) -> Group:
    first = samples[0]
    if any((sample.question, sample.references) != (first.question, first.references) for sample in samples):
        raise InputError(f"one group holds different questions, among them {first.question[:80]!r}")
    return Group(question=first.question, references=first.references, rollouts=[sample.rollout for sample in samples])
