"""Running a teacher on cases. A policy runs through the code that serves it; only controls have code of their own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from backtrail.errors import CallError, ModelOutageError
from backtrail.llm.model import Model, together
from backtrail.llm.prompts import Prompts
from backtrail.llm.request import Request
from backtrail.llm.tokens import estimate_tokens
from backtrail.records.base import Record
from backtrail.records.teacher import TeacherStatus
from backtrail.scoring.answers import token_f1
from backtrail_teacher.building.candidate import START, Candidate
from backtrail_teacher.building.cases import Case
from backtrail_teacher.building.ledger import Cost
from backtrail_teacher.building.objective import Outcome
from backtrail_teacher.policy import Policy
from backtrail_teacher.stages import missing_words
from backtrail_teacher.verdicts import Examiner, Verdict

PROMPTS = Prompts(Path(__file__).with_name("prompts"))
_REPLY_TOKENS = 320
_OVERRULING = f"A first reader, who had no reference, found this evidence insufficient. {START.instruction}"


class _Both(Record):
    reason: Annotated[str, Field(max_length=400)]
    status: TeacherStatus
    answer: Annotated[str, Field(max_length=200)]


def most_cost(candidate: Candidate, cases: Sequence[Case], examples: Sequence[Case] = ()) -> Cost:
    """A status takes a second call on a server with no logprobs."""
    calls = 1 if candidate.one_prompt else 2 + bool(candidate.rationale) + candidate.stages + bool(candidate.breach)
    wording = estimate_tokens(candidate.model_dump_json()) + sum(case.tokens for case in examples[: candidate.examples])
    return Cost(calls * len(cases), calls * sum(case.tokens + wording + _REPLY_TOKENS for case in cases))


async def run_policy(model: Model, policy: Policy, cases: Sequence[Case], frugal: bool = False) -> list[Outcome]:
    """If it is `frugal`, only cases labelled S are answered, since no other answer counts."""
    examiner = Examiner(model, policy)

    async def one(case: Case) -> Outcome:
        verdict = Verdict()
        try:
            await examiner.examine(
                verdict, case.question, case.passages, case.references, not frugal or case.label == "S"
            )
        except CallError:
            return Outcome(case, None, calls=len(verdict.meter.keys))
        if "stage_b_failed" in verdict.flags:
            raise ModelOutageError("Stage B got no reply from the teacher's model")
        return Outcome(
            case,
            verdict.status == "I",
            verdict.answer,
            token_f1(verdict.answer, case.references),
            verdict.p_insufficient or 0.0,
            missing_words(case.question, verdict.passages),
            len(verdict.meter.keys),
            len(verdict.meter.keys) - verdict.status_calls,
        )

    return await together(map(one, cases))


async def run_one_prompt(model: Model, instruction: str, cases: Sequence[Case]) -> list[Outcome]:
    async def one(case: Case) -> Outcome:
        request = Request.of(PROMPTS.render("both", instruction=instruction, case=case), max_tokens=_REPLY_TOKENS)
        try:
            (reply,) = await model.structured("build.control", request, _Both)
        except CallError:
            return Outcome(case, None, calls=1)
        return Outcome(case, reply.status == "I", reply.answer, token_f1(reply.answer, case.references), calls=1)

    return await together(map(one, cases))


async def overruled(model: Model, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """As they would be if Stage B could overrule an I."""
    second = iter(await run_one_prompt(model, _OVERRULING, [one.case for one in outcomes if one.insufficient]))
    return [
        replace(next(second), calls=one.calls - one.answer_calls + 1) if one.insufficient else one for one in outcomes
    ]


def constant(cases: Sequence[Case], status: TeacherStatus) -> list[Outcome]:
    """One status for everything, and no answer."""
    return [Outcome(case, status == "I") for case in cases]
