"""A job, and what it hands back. An artifact has one anchor job; each candidate then has two more."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from backtrail.records.anchor import Anchor
from backtrail.records.trajectory import Trajectory


class Stage(StrEnum):
    ANCHOR = "anchor"
    RECONSTRUCT = "reconstruct"
    VERIFY = "verify"


@dataclass(frozen=True)
class Job:
    id: int
    stage: Stage
    position: int
    candidate: int | None
    """None for an anchor job, which serves every candidate."""
    failures: int
    lease: str


@dataclass(frozen=True)
class Outcome:
    """Saved in one transaction with the job's end. Each trajectory still pending goes on to the next stage."""

    trajectories: list[Trajectory]
    anchor: Anchor | None = None


Handler = Callable[[Job], Awaitable[Outcome]]
