"""Scoring requests: exact match first, the teacher for groups without a hit, and all within a deadline."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backtrail.client.tools import Passages
from backtrail.errors import BacktrailError, StoreError
from backtrail.records.teacher import (
    AuditRecord,
    Group,
    GroupsReply,
    GroupsRequest,
    RolloutReply,
    RolloutRequest,
    ScoredGroup,
    ScoredRollout,
    Terms,
)
from backtrail.records.usage import Usage
from backtrail.scoring.advantages import group_advantages
from backtrail.store.audit import AuditLog
from backtrail_teacher.intake import Attempt, drop_forged, read_groups
from backtrail_teacher.metrics import Metrics
from backtrail_teacher.readiness import Readiness
from backtrail_teacher.verdicts import Verdict

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TeacherService:
    readiness: Readiness
    corpora: Callable[[str], Passages]
    audit: AuditLog
    deadline_seconds: float
    advantage_scale: float
    metrics: Metrics = field(default_factory=Metrics)

    async def score_groups(self, request: GroupsRequest) -> GroupsReply:
        scale = self.advantage_scale if request.advantage_scale is None else request.advantage_scale
        groups, usage, policy = await self._score(request.groups, request, scale)
        return GroupsReply(policy=policy, usage=usage, groups=groups)

    async def score_rollout(self, request: RolloutRequest) -> RolloutReply:
        alone = Group(question=request.question, references=request.references, rollouts=[request.rollout])
        (group,), usage, policy = await self._score([alone], request, None)
        return RolloutReply(**dict(group.rollouts[0]), policy=policy, usage=usage)

    async def _score(
        self, groups: Sequence[Group], terms: Terms, scale: float | None
    ) -> tuple[list[ScoredGroup], Usage, str]:
        """With no `scale`, no advantages are given."""
        started, seconds = time.monotonic(), terms.deadline_seconds or self.deadline_seconds
        readiness = await self.readiness.of(terms.policy)
        corpus = self.corpora(terms.corpus) if terms.corpus else None
        attempts = await asyncio.to_thread(read_groups, groups, terms)
        if corpus:
            await drop_forged(attempts, corpus)

        verdicts = [[_known(attempt, group) for attempt in group] for group in attempts]
        work = [
            asyncio.create_task(_examine(readiness, verdict, group, attempt))
            for group, group_attempts, group_verdicts in zip(groups, attempts, verdicts, strict=True)
            for attempt, verdict in zip(group_attempts, group_verdicts, strict=True)
            if verdict.reward is None
        ]
        try:
            if work:
                await asyncio.wait(work, timeout=max(0, started + seconds - time.monotonic()))
        finally:
            for task in work:
                task.cancel()

        late, policy = f"no verdict within the deadline of {seconds:g} s", readiness.policy.id
        records = [_record(*parts, scale, policy, late) for parts in zip(groups, attempts, verdicts, strict=True)]
        usage = sum((verdict.meter.spent for group in verdicts for verdict in group if verdict.meter.keys), Usage())
        self.metrics.count(records, usage, grouped=scale is not None)
        try:
            await self.audit.append(records)
        # The rewards are right, and a training step is waiting for them.
        except StoreError as error:
            logger.error("%d groups are missing from the audit log: %s", len(records), error)
        self.metrics.seconds.observe(time.monotonic() - started)
        return [record.group for record in records], usage, policy


async def _examine(readiness: Readiness, verdict: Verdict, group: Group, attempt: Attempt) -> None:
    try:
        examiner = await readiness.examiner()
        passages, answered = set(map(str, attempt.passages)), attempt.episode.answer is not None
        await examiner.examine(verdict, group.question, passages, group.references, answered)
    except BacktrailError as error:
        verdict.error = str(error)
    # One rollout that trips a bug must not sink the step, or pass for a timeout.
    except Exception as error:
        logger.exception("The teacher failed on a rollout.")
        verdict.error = f"internal error: {type(error).__name__}"


def _known(attempt: Attempt, group: Sequence[Attempt]) -> Verdict:
    """What needs no model: any reward in a group with a hit, and I for a rollout with no evidence."""
    if any(other.em for other in group):
        return Verdict(reward=float(attempt.em))
    return Verdict() if attempt.passages else Verdict(status="I", p_insufficient=1.0, reward=0.0)


def _record(
    group: Group, attempts: Sequence[Attempt], verdicts: Sequence[Verdict], scale: float | None, policy: str, late: str
) -> AuditRecord:
    fallback = not any(attempt.em for attempt in attempts)
    rewards = [verdict.reward for verdict in verdicts]
    advantages = [None] * len(rewards) if scale is None else group_advantages(rewards, scale)
    rollouts = [
        ScoredRollout(
            answer=attempt.episode.answer,
            em=attempt.em,
            searches=attempt.episode.searches,
            status=verdict.status,
            p_insufficient=verdict.p_insufficient,
            teacher_answer=verdict.answer,
            reward=verdict.reward,
            advantage=advantage,
            error=None if verdict.reward is not None else verdict.error or late,
            flags=tuple(sorted(verdict.flags | {"forged_evidence"} if attempt.forged else verdict.flags)),
        )
        for attempt, verdict, advantage in zip(attempts, verdicts, advantages, strict=True)
    ]
    places: dict[str, int] = {}
    evidence = [[places.setdefault(passage, len(places)) for passage in verdict.passages] for verdict in verdicts]
    return AuditRecord(
        time=time.time(),
        policy=policy,
        question=group.question,
        references=group.references,
        group=ScoredGroup(
            id=group.id,
            fallback=fallback,
            advantage_scale=scale if fallback and scale is not None else 1.0,
            rollouts=rollouts,
        ),
        passages=list(places),
        evidence=evidence,
        calls=[verdict.meter.keys for verdict in verdicts],
    )
