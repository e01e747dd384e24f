"""A policy: the teacher's prompts, workflow, parser and threshold, frozen and named by their hash."""

from typing import Annotated, Self

from jinja2 import Environment, TemplateError, meta
from pydantic import Field, model_validator

from backtrail.llm.prompts import Prompts
from backtrail.records.base import Record, digest
from backtrail.records.teacher import TeacherStatus

_VARIABLES = {
    "evidence": {"question", "passages"},
    "rationale": {"question"},
    "status": {"question", "rationale"},
    "answer": {"question", "rationale"},
    "align": {"question", "answer", "references"},
}


class PolicyPrompts(Record):
    """Jinja templates. Each call is `evidence` followed by one of the others, so all share that prefix."""

    evidence: str
    rationale: str | None = None
    """Without it, the status is the first thing that the model writes."""
    status: str
    answer: str
    align: str | None = None
    """Stage B. Without it, the teacher has one stage."""

    @model_validator(mode="after")
    def _stage_a_is_blind(self) -> Self:
        for name, source in self.model_dump(exclude_none=True).items():
            try:
                used = meta.find_undeclared_variables(Environment().parse(source))
            except TemplateError as error:
                raise ValueError(f"{name}: {error.message}") from error
            if unknown := used - _VARIABLES[name]:
                raise ValueError(f"the {name} prompt is not given {min(unknown)!r}")
        return self


class Calibration(Record):
    model: str
    """The identity of the model that the threshold is for."""
    source: str
    cases: int
    model_auc: float
    auc: float
    """With the policy's word weight."""
    balanced_accuracy: float


class Policy(Record):
    format: int = Field(1, ge=1, le=1)
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    prompts: PolicyPrompts
    labels: dict[TeacherStatus, str] = Field(min_length=3)
    """The word, in lower case, with which the model gives each status."""
    threshold: float = Field(0.5, gt=0, le=1)
    """The status is I when the probability of I reaches this."""
    word_weight: float = Field(0.0, ge=0, lt=1)
    """How much of that probability is the share of the question's words that the evidence lacks."""
    max_evidence_tokens: int = Field(12_000, ge=200)
    rationale_tokens: int = Field(80, ge=1, le=1000)
    answer_tokens: int = Field(24, ge=1, le=200)
    calibration: Calibration | None = None
    files: dict[Annotated[str, Field(pattern=r"^\w+\.\w+$")], str] = {}
    """For a built policy: the SHA-256 of its contract, cases, tests and logs."""

    @property
    def id(self) -> str:
        # Fields left at their defaults are not hashed, so adding one in a later release renames no policy.
        return f"{self.name}@{digest(self.model_dump(exclude_defaults=True))[:12]}"

    def templates(self) -> Prompts:
        return Prompts({f"{name}.j2": text for name, text in self.prompts.model_dump(exclude_none=True).items()})
