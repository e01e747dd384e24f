"""What a build writes down."""

from typing import Literal

from backtrail.records.base import Record
from backtrail.records.contract import Contract
from backtrail.records.usage import Usage
from backtrail_teacher.building.candidate import Candidate
from backtrail_teacher.building.objective import Figures, Gain


class Experiment(Record):
    number: int
    by: Literal["start", "tuning", "controller"]
    hypothesis: str
    candidate: Candidate
    threshold: float | None
    word_weight: float
    figures: Figures
    verdict: Literal["the best so far", "no better", "dropped early", "disqualified"]
    calls_so_far: int

    @property
    def parts(self) -> int:
        return self.candidate.parts + bool(self.word_weight)


class Finalist(Record):
    experiment: int
    runs: tuple[Figures, ...]
    repeatability: float
    unmet: tuple[str, ...]
    """The hard constraints that it fails."""


class Contender(Record):
    name: str
    figures: Figures
    gain: Gain | None = None
    """Of the frozen policy over it."""


class Result(Record):
    format: Literal[1] = 1
    policy: str | None
    """None if no finalist met the constraints."""
    contract_hash: str
    contract: Contract
    teacher: str
    controller: str
    labels: dict[str, int]
    """Development cases, by who labelled them."""
    stopped: str
    experiments: tuple[Experiment, ...]
    unusable_proposals: tuple[str, ...]
    finalists: tuple[Finalist, ...]
    winner: int | None
    holdout: tuple[Contender, ...] = ()
    usage: Usage
