"""One batch's rows: its artifacts, their anchors and their trajectories."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy import ColumnElement, Connection, Table, and_, func, select, update

from backtrail.records.anchor import Anchor
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.records.trajectory import Status, Trajectory
from backtrail.store.database import Database, insert_new
from backtrail.store.tables import artifacts, bad_records, batches, trajectories

_PAGE = 50


@dataclass(frozen=True)
class Batch:
    """Methods that take a connection are parts of their caller's transaction."""

    database: Database
    id: str

    def create(self, connection: Connection, options: dict[str, JsonValue]) -> bool:
        """Make sure that the batch exists, and say whether all of its input is already stored."""
        row = {"id": self.id, "options": options, "loaded": False, "created_at": time.time()}
        connection.execute(insert_new(batches), row)
        return bool(connection.scalar(select(batches.c.loaded).where(batches.c.id == self.id)))

    def mark_loaded(self, connection: Connection) -> None:
        connection.execute(update(batches).where(batches.c.id == self.id).values(loaded=True))

    def add(self, connection: Connection, position: int, item: Artifact | BadRecord) -> None:
        table = artifacts if isinstance(item, Artifact) else bad_records
        row = {"batch_id": self.id, "position": position, "record": item.model_dump_json()}
        connection.execute(insert_new(table), row)

    def add_candidates(self, connection: Connection, position: int, candidates: Sequence[Trajectory]) -> None:
        place = {"batch_id": self.id, "position": position}
        rows = [place | {"candidate": c.provenance.candidate} | _columns(c) for c in candidates]
        connection.execute(insert_new(trajectories), rows)

    def save_anchor(self, connection: Connection, position: int, anchor: Anchor) -> None:
        connection.execute(
            update(artifacts).where(self._at(artifacts, position)).values(anchor=anchor.model_dump_json())
        )

    def save(self, connection: Connection, position: int, trajectory: Trajectory) -> None:
        row = and_(self._at(trajectories, position), trajectories.c.candidate == trajectory.provenance.candidate)
        connection.execute(update(trajectories).where(row).values(_columns(trajectory)))

    def artifact(self, connection: Connection, position: int) -> Artifact:
        query = select(artifacts.c.record).where(self._at(artifacts, position))
        return Artifact.model_validate_json(connection.scalars(query).one())

    async def anchored_candidate(self, position: int, candidate: int | None) -> tuple[Anchor, Trajectory]:
        query = select(artifacts.c.anchor).where(self._at(artifacts, position))
        anchor, (trajectory,) = await self.database.run(
            lambda connection: (
                connection.scalars(query).one(),
                self.candidates(connection, position, candidate),
            )
        )
        return Anchor.model_validate_json(anchor), trajectory

    def candidates(self, connection: Connection, position: int, candidate: int | None) -> list[Trajectory]:
        """One candidate of an artifact, or all of them."""
        query = select(trajectories.c.record).where(self._at(trajectories, position))
        if candidate is not None:
            query = query.where(trajectories.c.candidate == candidate)
        stored = connection.scalars(query.order_by(trajectories.c.candidate))
        return [Trajectory.model_validate_json(record) for record in stored]

    def counts(self, connection: Connection) -> Counter[Status]:
        status = trajectories.c.status
        query = select(status, func.count()).where(trajectories.c.batch_id == self.id).group_by(status)
        return Counter({Status(name): count for name, count in connection.execute(query)})

    def bad_records(self) -> list[BadRecord]:
        query = select(bad_records.c.record).where(bad_records.c.batch_id == self.id)
        with self.database.transaction() as connection:
            stored = connection.scalars(query.order_by(bad_records.c.position))
            return [BadRecord.model_validate_json(record) for record in stored]

    def results(self) -> Iterator[tuple[Artifact, list[Trajectory]]]:
        """In the input's order, a page at a time."""
        after = -1
        while True:
            later = select(artifacts.c.position).where(artifacts.c.batch_id == self.id, artifacts.c.position > after)
            with self.database.transaction() as connection:
                positions = connection.scalars(later.order_by(artifacts.c.position).limit(_PAGE)).all()
                page = [(self.artifact(connection, at), self.candidates(connection, at, None)) for at in positions]
            if not page:
                return
            yield from page
            after = positions[-1]

    def _at(self, table: Table, position: int) -> ColumnElement[bool]:
        return and_(table.c.batch_id == self.id, table.c.position == position)


def _columns(trajectory: Trajectory) -> dict[str, object]:
    return {"status": trajectory.status.value, "record": trajectory.model_dump_json()}
