"""A job, and what it hands back. An artifact has one anchor job; each candidate then has two more."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from backtrail.records.anchor import Anchor
from backtrail.records.trajectory import Trajectory
from backtrail.text.rows import Item


class Stage(StrEnum):
    READ = "read"
    ANCHOR = "anchor"
    RECONSTRUCT = "reconstruct"
    VERIFY = "verify"


INTAKE, RECONSTRUCTION, VERIFICATION = "intake", "reconstruction", "verification"
QUEUES = {
    Stage.READ: INTAKE,
    Stage.ANCHOR: RECONSTRUCTION,
    Stage.RECONSTRUCT: RECONSTRUCTION,
    Stage.VERIFY: VERIFICATION,
}


@dataclass(frozen=True)
class Job:
    id: int
    batch_id: str
    stage: Stage
    position: int
    """Of the artifact; for a read job, of its first record."""
    candidate: int | None
    """None for a job that serves every candidate."""
    failures: int
    losses: int
    """How often its worker died or froze."""
    lease: str


@dataclass(frozen=True)
class Outcome:
    """Saved in one transaction with the job's end. Each trajectory still pending goes on to the next stage."""

    trajectories: list[Trajectory]
    anchor: Anchor | None = None


@dataclass(frozen=True)
class Reading:
    """The outcome of a read job: what came of that many records."""

    records: int
    items: Sequence[Item]


Handler = Callable[[Job], Awaitable[Outcome | Reading]]
