"""One batch's rows: its artifacts, their anchors and their trajectories."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, Table, and_, insert, select, update

from backtrail.errors import NotFoundError
from backtrail.records.anchor import Anchor
from backtrail.records.artifact import Artifact
from backtrail.records.base import digest
from backtrail.records.batch import Prices
from backtrail.records.document import Document
from backtrail.records.options import Plan
from backtrail.records.trajectory import Status, Trajectory
from backtrail.store.database import Database, insert_new
from backtrail.store.tables import artifacts, batches, libraries, trajectories

_DOCUMENTS = TypeAdapter(tuple[Document, ...])
_COUNTERS = ("first_turn", "unread", "artifacts", "bad_records", *Status)


class State(StrEnum):
    RECEIVING = "receiving"
    OPEN = "open"
    CANCELLED = "cancelled"
    DELETING = "deleting"


VISIBLE = batches.c.state.in_((State.OPEN, State.CANCELLED))


@dataclass(frozen=True)
class Batch:
    """Methods that take a connection are parts of their caller's transaction."""

    database: Database
    id: str

    def create(self, connection: Connection, plan: Plan, origin: str, prices: Prices | None = None) -> None:
        row = {
            "id": self.id,
            "state": State.RECEIVING,
            "origin": origin,
            "plan": plan.model_dump_json(),
            "prices": prices and prices.model_dump_json(),
            **plan.model_dump(include={"domain", "corpus", "candidates"}),
            **dict.fromkeys(("created_at", "updated_at"), time.time()),
            **dict.fromkeys(map(str, _COUNTERS), 0),
        }
        connection.execute(insert_new(connection, batches), row)

    def row(self, connection: Connection) -> Row[Any]:
        """Raises unless users can see the batch."""
        row = connection.execute(select(batches).where(batches.c.id == self.id, VISIBLE)).first()
        if row is None:
            raise NotFoundError(f"no batch {self.id[:64]!r}")
        return row

    def lock(self, connection: Connection) -> Row[Any] | None:
        """Whatever changes a batch's counts or jobs does this first, so that such changes happen in one order."""
        query = select(batches).where(batches.c.id == self.id).with_for_update(key_share=True)
        return connection.execute(query).first()

    def change(self, connection: Connection, added: Mapping[str, int], **values: object) -> None:
        sums = {str(name): batches.c[name] + count for name, count in added.items() if count}
        connection.execute(
            update(batches).where(batches.c.id == self.id).values(updated_at=time.time(), **sums, **values)
        )

    def add_candidates(self, connection: Connection, candidates: Sequence[tuple[int, Trajectory]]) -> None:
        rows = [
            {"batch_id": self.id, "position": position, "candidate": c.provenance.candidate, "id": c.id} | _columns(c)
            for position, c in candidates
        ]
        connection.execute(insert(trajectories), rows)

    def save_anchor(self, connection: Connection, position: int, anchor: Anchor) -> None:
        connection.execute(update(artifacts).where(self.at(artifacts, position)), {"anchor": anchor.model_dump_json()})

    def save(self, connection: Connection, position: int, changed: Sequence[Trajectory], before: Status) -> None:
        """Each trajectory takes the place of one whose status was `before`."""
        counts, made = Counter[str](), dict[str, str]()
        for trajectory in changed:
            provenance = trajectory.provenance
            row = and_(self.at(trajectories, position), trajectories.c.candidate == provenance.candidate)
            saved = connection.execute(update(trajectories).where(row), _columns(trajectory)).rowcount
            counts[before] -= saved
            counts[trajectory.status] += saved
            made |= {name: value for name in ("model", "drafting", "judging") if (value := getattr(provenance, name))}
        self.change(connection, counts, **made)

    def artifact(self, connection: Connection, position: int) -> Artifact:
        query = select(artifacts.c.record).where(self.at(artifacts, position))
        return Artifact.model_validate_json(connection.scalars(query).one())

    def add_library(self, connection: Connection, documents: tuple[Document, ...]) -> str:
        record = _DOCUMENTS.dump_json(documents).decode()
        row = {"batch_id": self.id, "digest": digest(record)[:16], "record": record}
        connection.execute(insert_new(connection, libraries), row)
        return row["digest"]

    def library(self, connection: Connection, library: str) -> tuple[Document, ...]:
        query = select(libraries.c.record).where(libraries.c.batch_id == self.id, libraries.c.digest == library)
        return _DOCUMENTS.validate_json(connection.scalars(query).one())

    async def anchored_candidate(self, position: int, candidate: int | None) -> tuple[Anchor, Trajectory]:
        query = select(artifacts.c.anchor, trajectories.c.record).where(
            self.at(artifacts, position),
            trajectories.c.batch_id == artifacts.c.batch_id,
            self.at(trajectories, position),
            trajectories.c.candidate == candidate,
        )
        anchor, trajectory = await self.database.read(lambda connection: connection.execute(query).one())
        return Anchor.model_validate_json(anchor), Trajectory.model_validate_json(trajectory)

    def candidates(self, connection: Connection, position: int, candidate: int | None) -> list[Trajectory]:
        """One candidate of an artifact, or all of them."""
        query = select(trajectories.c.record).where(self.at(trajectories, position))
        if candidate is not None:
            query = query.where(trajectories.c.candidate == candidate)
        stored = connection.scalars(query.order_by(trajectories.c.candidate))
        return [Trajectory.model_validate_json(record) for record in stored]

    def at(self, table: Table, position: int) -> ColumnElement[bool]:
        return and_(table.c.batch_id == self.id, table.c.position == position)


def _columns(trajectory: Trajectory) -> dict[str, object]:
    return {
        "status": trajectory.status.value,
        "score": trajectory.scores.overall,
        "reasons": "".join(f" {reason.partition(':')[0]} " for reason in trajectory.reasons),
        "undated": trajectory.undated,
        "record": trajectory.model_dump_json(),
    }
