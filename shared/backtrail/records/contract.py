"""The contract of a teacher's build. It is hashed before anything runs, and nothing in the build can change it."""

from typing import Annotated, Literal

from pydantic import Field

from backtrail.records.base import Record, digest
from backtrail.records.options import Seed, Share
from backtrail.records.training import Name

Rule = Annotated[str, Field(min_length=1, max_length=4000)]


class Labelling(Record):
    """What the controller is told that each status means."""

    sufficient: Rule = "The passages state every fact and link that one complete answer needs."
    insufficient: Rule = "A needed fact, relation or link is missing. What you know yourself does not count."
    ambiguous: Rule = "The passages support several complete answers that cannot all be right."


class Cases(Record):
    count: int = Field(512, ge=40, le=20_000)
    holdout: float = Field(0.25, ge=0.1, le=0.6)
    per_question: int = Field(2, ge=1, le=1024)
    max_tokens: int = Field(4000, ge=50, le=12_000)
    """A rollout with more evidence is no case."""


class Metrics(Record):
    i_f1_weight: Share = 0.5
    """Of the objective. The rest is Gold-F1."""
    min_gain: Share = 0.01
    """What each further part of a workflow must add to the objective."""


class Constraints(Record):
    boundary: Literal["gold-blind"] = "gold-blind"
    """The decision for or against I may not depend on the reference. No contract can waive that."""
    min_validity: Share = 0.98
    min_repeatability: Share = 0.9
    """The share of cases whose decision is the same in all of a finalist's runs."""
    max_calls_per_case: float = Field(4, ge=1, le=10)
    word_overlap: bool = True
    """Whether the question's words may supply a part of the verdict."""


class Failures(Record):
    invalid_output: Literal["wrong"] = "wrong"
    """It counts as the wrong decision, with no answer."""
    outage: Literal["stop"] = "stop"
    """Nothing is scored. The same command resumes."""


class Budget(Record):
    """Of the teacher and the controller together, with labelling, the finals and the holdout."""

    calls: int = Field(40_000, ge=1, le=10**9)
    tokens: int = Field(100_000_000, ge=1, le=10**13)
    proposals: int = Field(20, ge=0, le=1000)
    patience: int = Field(6, ge=1, le=1000)
    """The search ends after this many proposals in a row that gain nothing."""
    finalists: int = Field(2, ge=1, le=10)
    finalist_cases: int = Field(192, ge=16, le=20_000)


class Contract(Record):
    labelling: Labelling = Labelling()
    cases: Cases = Cases()
    metrics: Metrics = Metrics()
    constraints: Constraints = Constraints()
    failures: Failures = Failures()
    budget: Budget = Budget()
    seed: Seed = 0

    @property
    def hash(self) -> str:
        return digest(self)[:16]


class BuildRequest(Record):
    name: Name = "built"
    contract: Contract = Contract()
    from_audit: bool = Field(False, description="Take cases from the teacher's audit log, beside any that are sent.")
    trust_text: bool = False
