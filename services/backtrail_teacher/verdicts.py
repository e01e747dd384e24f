"""The teacher's verdict on one rollout: the gate between the stages, and the calls that can be skipped."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from backtrail.errors import BacktrailError, ContextOverflowError, InvalidReplyError
from backtrail.llm.model import Meter, Model
from backtrail.llm.tokens import estimate_tokens
from backtrail.records.teacher import Flag, TeacherStatus
from backtrail.scoring.advantages import teacher_reward
from backtrail.scoring.answers import Spans, is_yes_no, token_f1
from backtrail_teacher.evidence import canonical
from backtrail_teacher.policy import Policy
from backtrail_teacher.stages import Reading, Sufficiency, stage_a_answer, stage_a_status, stage_b

_OTHER_TOKENS = 600
"""Room for the instructions, a rationale, the references and the reply."""
_LEAST_EVIDENCE_TOKENS = 50


@dataclass
class Verdict:
    """Filled in stage by stage, so that a deadline during Stage B leaves Stage A's result."""

    status: TeacherStatus | None = None
    p_insufficient: float | None = None
    answer: str | None = None
    reward: float | None = None
    error: str | None = None
    flags: set[Flag] = field(default_factory=set)
    passages: Sequence[str] = ()
    meter: Meter = field(default_factory=Meter)
    status_calls: int = 0


class Examiner:
    def __init__(self, model: Model, policy: Policy) -> None:
        self.policy = policy
        self.model = model
        self._templates = policy.templates()

    async def examine(
        self, verdict: Verdict, question: str, passages: Collection[str], references: Sequence[str], answered: bool
    ) -> None:
        """Raises if Stage A fails. The rollout is then unscored, which is not the same as I."""
        reading, sufficiency = await self.sufficiency(verdict, question, passages)
        model = replace(self.model, meter=verdict.meter)
        insufficient, verdict.status_calls = sufficiency.status == "I", len(verdict.meter.keys)
        # The teacher's answer counts only if the actor closed one of its own.
        if answered and not insufficient:
            verdict.answer = await stage_a_answer(reading, sufficiency, model)
        f1 = token_f1(verdict.answer, references)
        verdict.status, verdict.p_insufficient = sufficiency.status, sufficiency.p_insufficient
        verdict.reward = teacher_reward(insufficient, answered, f1)
        if insufficient or not answered:
            return
        if verdict.answer is None:
            verdict.flags.add("invalid_answer")
        if f1 == 1 or not self.policy.prompts.align or is_yes_no(references):
            return
        spans = Spans(verdict.passages)
        if spans.f1_ceiling(references) <= f1:
            return
        verdict.flags.add("stage_b_failed")
        try:
            aligned = await stage_b(reading, verdict.answer, references, model)
        except BacktrailError:
            return
        verdict.flags.remove("stage_b_failed")
        if aligned and spans.holds(aligned) and (aligned_f1 := token_f1(aligned, references)) > f1:
            verdict.answer, verdict.reward = aligned, teacher_reward(insufficient, answered, aligned_f1)

    async def sufficiency(
        self, verdict: Verdict, question: str, passages: Collection[str]
    ) -> tuple[Reading, Sufficiency]:
        """Stage A's status. Evidence is cut until it fits, since its length is in the actor's hands."""
        model = replace(self.model, meter=verdict.meter)
        room = model.info.context_tokens - _OTHER_TOKENS - 2 * estimate_tokens(question)
        budget = max(min(self.policy.max_evidence_tokens, room), _LEAST_EVIDENCE_TOKENS)
        while True:
            evidence = canonical(question, passages, budget)
            verdict.passages = evidence.passages
            if evidence.reduced:
                verdict.flags.add("evidence_reduced")
            reading = Reading(question, evidence.passages, self.policy, self._templates)
            try:
                return reading, await stage_a_status(reading, model)
            except ContextOverflowError:
                if (budget := budget // 2) < _LEAST_EVIDENCE_TOKENS:
                    raise
            except InvalidReplyError:
                # Or a model's bad minute would leave this evidence unscored in every later step.
                await model.journal.forget(verdict.meter.keys)
                raise
