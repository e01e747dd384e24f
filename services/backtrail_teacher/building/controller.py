"""The controller: it labels cases without their references, and proposes changes after reading failures."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from backtrail.errors import CallError, first_cause
from backtrail.llm.model import Model, together
from backtrail.llm.request import Request
from backtrail.llm.tokens import estimate_tokens
from backtrail.records.base import Record, seed_from
from backtrail.records.contract import Contract
from backtrail.records.teacher import TeacherStatus
from backtrail_teacher.building.candidate import Candidate
from backtrail_teacher.building.cases import Case
from backtrail_teacher.building.ledger import Cost
from backtrail_teacher.building.objective import Outcome
from backtrail_teacher.building.result import Experiment
from backtrail_teacher.building.trials import PROMPTS

_LABEL_TOKENS, _PROPOSAL_TOKENS = 320, 1200
_FAILURES, _HISTORY = 6, 12
_Field = Literal[
    "instruction", "rationale", "status", "answer", "align", "stages", "gate", "one_prompt", "examples", "threshold"
]


class _Label(Record):
    reason: Annotated[str, Field(max_length=400)]
    label: TeacherStatus


class _Change(Record):
    field: _Field
    value: Annotated[str, Field(max_length=1000)]


class _Proposal(Record):
    hypothesis: Annotated[str, Field(min_length=1, max_length=400)]
    changes: list[_Change] = Field(min_length=1, max_length=3)


@dataclass(frozen=True)
class Controller:
    model: Model
    contract: Contract

    def labelling_cost(self, cases: Sequence[Case]) -> Cost:
        other = estimate_tokens(self.contract.labelling.model_dump_json()) + 2 * _LABEL_TOKENS
        return sum((Cost(1, case.tokens + other) for case in cases if case.label is None), Cost())

    async def label(self, cases: Sequence[Case]) -> list[Case]:
        """A case that gets no valid label is left out."""

        async def one(case: Case) -> Case | None:
            if case.label:
                return case
            prompt = PROMPTS.render(
                "label", rules=self.contract.labelling, question=case.question, passages=case.passages
            )
            try:
                (reply,) = await self.model.structured(
                    "build.label", Request.of(prompt, max_tokens=_LABEL_TOKENS), _Label
                )
            except CallError:
                return None
            return case.model_copy(update={"label": reply.label, "labelled_by": "model"})

        return [case for case in await together(map(one, cases)) if case]

    def request(
        self, number: int, best: Candidate, outcomes: Sequence[Outcome], history: Sequence[Experiment]
    ) -> Request:
        """Wrong decisions and poor answers, half and half where there are both."""
        random = Random(seed := seed_from(self.contract.seed, number))
        wrong = [one for one in outcomes if one.counts()[1]]
        poor = [one for one in outcomes if one.case.label == "S" and one.insufficient is False and one.f1 < 1]
        failures = random.sample(wrong, min(len(wrong), max(_FAILURES // 2, _FAILURES - len(poor))))
        failures += random.sample(poor, min(len(poor), _FAILURES - len(failures)))
        characters = min(6000, self.model.info.context_tokens // _FAILURES)
        values = {"rules": self.contract.labelling, "best": best, "history": history[-_HISTORY:], "failures": failures}
        prompt = PROMPTS.render("propose", characters=characters, **values)
        return Request.of(prompt, max_tokens=_PROPOSAL_TOKENS, temperature=0.7, seed=seed)

    async def propose(self, request: Request, best: Candidate) -> tuple[str, Candidate]:
        """Raises `ValueError` if the reply makes no candidate."""
        try:
            (proposal,) = await self.model.structured("build.propose", request, _Proposal)
            changes = {
                one.field: one.value.strip() or ("" if one.field == "rationale" else None) for one in proposal.changes
            }
            return proposal.hypothesis, Candidate.model_validate(best.model_dump() | changes)
        except CallError as error:
            raise ValueError(str(error)) from error
        except ValidationError as error:
            raise ValueError(first_cause(error)) from error
