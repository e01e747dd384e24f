"""What a user does to a whole batch's jobs: cancel, retry, resume, and ask how far they are."""

from collections import Counter
from functools import partial

from sqlalchemy import Connection, func, select, update

from backtrail.errors import ConflictError
from backtrail.jobs.admission import EVERY_CANDIDATE, current_turn
from backtrail.jobs.job import Stage
from backtrail.jobs.queue import UNLEASED
from backtrail.records.batch import Counts
from backtrail.records.trajectory import Status
from backtrail.store.batch import Batch, State
from backtrail.store.tables import jobs

_REVIVED_AT_ONCE = 100
_UNFINISHED = ("waiting", "suspect", "running")
_WORK_BEFORE = {Stage.RECONSTRUCT: 0.1, Stage.VERIFY: 0.7}
"""Roughly, the share of a candidate's model time that is spent before each stage."""


def cancel(connection: Connection, batch: Batch) -> None:
    """What has ended stays. The rest stays pending, until a retry."""
    _lock_served(connection, batch)
    unfinished = update(jobs).where(jobs.c.batch_id == batch.id, jobs.c.state.in_(_UNFINISHED))
    if connection.execute(unfinished.values(state="cancelled", **UNLEASED)).rowcount:
        batch.change(connection, {}, state=State.CANCELLED)


def retry(batch: Batch) -> None:
    """Go on with what was cancelled, and give what failed its attempts again."""

    def reopen(connection: Connection) -> None:
        _lock_served(connection, batch)
        stopped = jobs.c.batch_id == batch.id, jobs.c.state.in_(("cancelled", "failed"))
        working = jobs.c.stage != Stage.READ
        # Its old turns would all come before those of the batches that have gone on meanwhile.
        first = connection.scalar(select(func.min(jobs.c.turn)).where(*stopped, working))
        delay = 0 if first is None else max(0, current_turn(connection) - first)
        connection.execute(update(jobs).where(*stopped, working).values(turn=jobs.c.turn + delay))
        cancelled = update(jobs).where(jobs.c.batch_id == batch.id, jobs.c.state == "cancelled")
        resumed = connection.execute(cancelled.values(state="waiting", losses=0)).rowcount
        if resumed:
            batch.change(connection, {"first_turn": delay}, state=State.OPEN)

    batch.database.write_now(reopen)
    _revive_failed(batch)


def resume(batch: Batch) -> None:
    """For a caller that knows that no other worker is alive: take back every lease, and retry what failed."""
    unfinished = update(jobs).where(jobs.c.batch_id == batch.id, jobs.c.state.in_(("running", "suspect")))
    batch.database.write_now(lambda c: c.execute(unfinished.values(state="waiting", losses=0, **UNLEASED)))
    _revive_failed(batch)


def progress(connection: Connection, batch: Batch, counts: Counts) -> float:
    """The share of the batch's work that is behind it, for an estimate of the time left."""
    unfinished = select(jobs.c.stage, func.count()).where(jobs.c.batch_id == batch.id, jobs.c.state.in_(_UNFINISHED))
    by_stage = Counter(dict(connection.execute(unfinished.group_by(jobs.c.stage)).all()))
    ahead = sum(share * by_stage[stage] for stage, share in _WORK_BEFORE.items())
    return (counts.total - counts.pending + ahead) / max(counts.total, 1)


def _lock_served(connection: Connection, batch: Batch) -> None:
    batch.lock(connection)
    if batch.row(connection).origin == "run":
        raise ConflictError("this batch belongs to a `backtrail run` command; stop that, or give it again")


def _revive_failed(batch: Batch) -> None:
    """In the order of their ids, so that one which fails again meanwhile is not revived twice."""
    after: int | None = 0
    while after is not None:
        after = batch.database.write_now(partial(_revive_some, batch=batch, after=after))


def _revive_some(connection: Connection, batch: Batch, after: int) -> int | None:
    row = batch.lock(connection)
    if row is None or row.state != State.OPEN:
        return None
    failed = select(jobs).where(jobs.c.state == "failed", jobs.c.batch_id == batch.id, jobs.c.id > after)
    rows = connection.execute(failed.order_by(jobs.c.id).limit(_REVIVED_AT_ONCE)).all()
    for job in rows:
        candidates = batch.candidates(
            connection, job.position, None if job.candidate == EVERY_CANDIDATE else job.candidate
        )
        pending = [c.model_copy(update={"status": Status.PENDING, "reasons": ()}) for c in candidates]
        batch.save(connection, job.position, pending, before=Status.FAILED)
    connection.execute(update(jobs).where(jobs.c.id.in_([job.id for job in rows])).values(state="waiting"))
    return rows[-1].id if rows else None
