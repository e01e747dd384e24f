"""What lies behind a trajectory that was written to a file: its artifact and its anchor, which only the store has."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from backtrail.errors import NotFoundError
from backtrail.records.anchor import Anchor
from backtrail.records.options import Plan
from backtrail.records.trajectory import Trajectory
from backtrail.store.tables import artifacts, batches, trajectories


@dataclass(frozen=True)
class Origin:
    batch_id: str
    position: int
    plan: Plan
    anchor: Anchor


def origin_of(connection: Connection, trajectory: Trajectory) -> Origin:
    """Runs with other settings give a trajectory the same id, so the one with the same calls is preferred."""
    own = (artifacts.c.batch_id == trajectories.c.batch_id) & (artifacts.c.position == trajectories.c.position)
    query = select(batches.c.id, batches.c.plan, artifacts.c.position, artifacts.c.anchor, trajectories.c.record)
    query = query.select_from(trajectories.join(artifacts, own).join(batches, batches.c.id == trajectories.c.batch_id))
    query = query.where(trajectories.c.id == trajectory.id, artifacts.c.anchor.is_not(None))

    def likeness(record: str) -> tuple[bool, int]:
        other = Trajectory.model_validate_json(record)
        same = sum(one.observation == two.observation for one, two in zip(other.steps, trajectory.steps, strict=False))
        return other.provenance.corpus == trajectory.provenance.corpus, same

    if not (row := max(connection.execute(query), key=lambda row: likeness(row.record), default=None)):
        raise NotFoundError("this store does not have it; use the home or the database that made it")
    return Origin(row.id, row.position, Plan.model_validate_json(row.plan), Anchor.model_validate_json(row.anchor))
