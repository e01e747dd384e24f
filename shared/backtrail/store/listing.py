"""Reading batches and trajectories, a page at a time. No query here grows with the rows before its page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, select, tuple_

from backtrail.errors import NotFoundError
from backtrail.records.artifact import BadRecord
from backtrail.records.batch import BatchStatus, Counts, Prices
from backtrail.records.options import Plan
from backtrail.records.trajectory import Status
from backtrail.records.usage import Usage
from backtrail.store.batch import VISIBLE, Batch, State
from backtrail.store.tables import artifacts, bad_records, batch_usage, batches, trajectories

_KEY = (trajectories.c.batch_id, trajectories.c.position, trajectories.c.candidate)


class Stored(NamedTuple):
    """A trajectory's place, and its JSON."""

    batch_id: str
    position: int
    candidate: int
    status: str
    record: str


@dataclass(frozen=True)
class Filters:
    batch: str | None = None
    status: Status | None = None
    domain: str | None = None
    artifact_id: str | None = None
    reason: str | None = None
    min_score: float | None = None


def batch_status(connection: Connection, batch: Batch) -> BatchStatus:
    return _statuses(connection, [batch.row(connection)])[0]


def batch_page(connection: Connection, before: tuple[float, str] | None, limit: int) -> list[tuple[float, BatchStatus]]:
    """The newest first, each with its exact time."""
    key = (batches.c.created_at, batches.c.id)
    query = select(batches).where(VISIBLE).order_by(*(column.desc() for column in key)).limit(limit)
    rows = connection.execute(query.where(tuple_(*key) < before) if before else query).all()
    return list(zip((row.created_at for row in rows), _statuses(connection, rows), strict=True))


def trajectory_page(
    connection: Connection, filters: Filters, after: tuple[str, int, int] | None, limit: int
) -> list[Stored]:
    """Batch by batch, in the order of the input."""
    query, rows = _stored().order_by(*_KEY).limit(limit), trajectories.c
    if filters.batch is not None:
        query = query.where(rows.batch_id == filters.batch)
    if after:
        within = filters.batch == after[0]
        query = query.where(tuple_(*_KEY[within:]) > after[within:])
    if filters.status:
        query = query.where(rows.status == filters.status.value)
    if filters.domain is not None:
        query = query.where(rows.batch_id.in_(select(batches.c.id).where(batches.c.domain == filters.domain.lower())))
    if filters.artifact_id is not None:
        places = select(artifacts.c.batch_id, artifacts.c.position).where(artifacts.c.id == filters.artifact_id)
        query = query.where(tuple_(rows.batch_id, rows.position).in_(places))
    if filters.reason is not None:
        query = query.where(rows.reasons.contains(f" {filters.reason.lower()} ", autoescape=True))
    if filters.min_score is not None:
        query = query.where(rows.score >= filters.min_score)
    return [Stored._make(row) for row in connection.execute(query)]


def find_trajectory(connection: Connection, trajectory_id: str) -> Stored:
    """Only the batches of one `run` command share ids, and then the latest is meant."""
    age = select(batches.c.created_at).where(batches.c.id == trajectories.c.batch_id).scalar_subquery()
    row = connection.execute(_stored().where(trajectories.c.id == trajectory_id).order_by(age.desc()).limit(1)).first()
    if row is None:
        raise NotFoundError(f"no trajectory {trajectory_id[:64]!r}")
    return Stored._make(row)


def bad_record_page(connection: Connection, batch_id: str, after: int, limit: int) -> list[tuple[int, BadRecord]]:
    query = select(bad_records.c.position, bad_records.c.record).order_by(bad_records.c.position).limit(limit)
    rows = connection.execute(query.where(bad_records.c.batch_id == batch_id, bad_records.c.position > after))
    return [(row.position, BadRecord.model_validate_json(row.record)) for row in rows]


def _stored() -> Select[Any]:
    hidden = select(batches.c.id).where(~VISIBLE)
    return select(*_KEY, trajectories.c.status, trajectories.c.record).where(trajectories.c.batch_id.not_in(hidden))


def _statuses(connection: Connection, rows: Sequence[Row[Any]]) -> list[BatchStatus]:
    used: defaultdict[str, list[Row[Any]]] = defaultdict(list)
    query = select(batch_usage).where(batch_usage.c.batch_id.in_([row.id for row in rows]))
    for entry in connection.execute(query.order_by(batch_usage.c.purpose)):
        used[entry.batch_id].append(entry)
    return [_status(row, used[row.id]) for row in rows]


def _status(row: Row[Any], used: Sequence[Row[Any]]) -> BatchStatus:
    by_purpose: defaultdict[str, Usage] = defaultdict(Usage)
    spent = Usage()
    for entry in used:
        usage = Usage(**{name: getattr(entry, name) for name in Usage.model_fields})
        by_purpose[entry.purpose] += usage
        spent += usage if entry.paid else Usage()
    pending = row.pending + row.unread * row.candidates
    ended = {"kept": row.kept, "rejected": row.rejected, "failed": row.failed}
    return BatchStatus(
        id=row.id,
        state="completed" if not pending else "cancelled" if row.state == State.CANCELLED else "running",
        origin=row.origin,
        domain=row.domain,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        updated_at=datetime.fromtimestamp(row.updated_at, UTC),
        artifacts=row.artifacts,
        unread=row.unread,
        bad_records=row.bad_records,
        counts=Counts(total=pending + sum(ended.values()), pending=pending, **ended),
        usage=sum(by_purpose.values(), Usage()),
        spent=spent,
        usage_by_purpose=by_purpose,
        cost=round(Prices.model_validate_json(row.prices).of(spent), 6) if row.prices else None,
        model=row.model,
        options=Plan.model_validate_json(row.plan),
    )
