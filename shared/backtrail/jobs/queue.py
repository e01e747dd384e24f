"""A batch's jobs under leases. Only the holder of a job's current lease can end it."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select, update

from backtrail.jobs.job import Job, Outcome, Stage
from backtrail.records.trajectory import Status
from backtrail.store.batch import Batch
from backtrail.store.database import insert_new
from backtrail.store.tables import jobs

MAX_ATTEMPTS = 3
_EVERY_CANDIDATE = -1
_NEXT = {Stage.ANCHOR: Stage.RECONSTRUCT, Stage.RECONSTRUCT: Stage.VERIFY}
_WORK_BEFORE = {Stage.RECONSTRUCT: 0.1, Stage.VERIFY: 0.7}
"""Roughly, the share of a candidate's model time that is spent before each stage."""


@dataclass(frozen=True)
class Queue:
    batch: Batch
    lease_seconds: float = 60.0
    clock: Callable[[], float] = time.time

    def add(self, connection: Connection, position: int, stage: Stage, candidate: int = _EVERY_CANDIDATE) -> None:
        row = {"batch_id": self.batch.id, "position": position, "candidate": candidate, "stage": stage.value}
        connection.execute(insert_new(jobs), row | {"state": "waiting", "failures": 0})

    def claim(self, connection: Connection, most: int) -> list[Job]:
        """Earlier artifacts first, so that results come steadily. A lease that has run out is taken over."""
        now, lease = self.clock(), secrets.token_hex(16)
        self._release(connection, jobs.c.lease_until < now)
        waiting = select(jobs.c.id).where(*self._in_state("waiting")).order_by(jobs.c.position).limit(most)
        rows = connection.execute(
            update(jobs)
            .where(jobs.c.id.in_(waiting.with_for_update(skip_locked=True)))
            .values(state="running", lease=lease, lease_until=now + self.lease_seconds)
            .returning(jobs)
        )
        return [
            Job(row.id, Stage(row.stage), row.position, _candidate(row.candidate), row.failures, lease) for row in rows
        ]

    def heartbeat(self, connection: Connection, held: Collection[Job]) -> None:
        connection.execute(
            update(jobs)
            .where(*self._in_state("running"), jobs.c.lease.in_({job.lease for job in held}))
            .values(lease_until=self.clock() + self.lease_seconds)
        )

    def finish(self, connection: Connection, job: Job, outcome: Outcome) -> bool:
        """False, with nothing saved, if the lease was lost."""
        if not self._end(connection, job, state="done", error=None):
            return False
        if outcome.anchor:
            self.batch.save_anchor(connection, job.position, outcome.anchor)
        for trajectory in outcome.trajectories:
            self.batch.save(connection, job.position, trajectory)
            if trajectory.status == Status.PENDING:
                self.add(connection, job.position, _NEXT[job.stage], trajectory.provenance.candidate)
        return True

    def fail(self, connection: Connection, job: Job, error: str) -> None:
        """The job waits for another attempt. After the last, its trajectories are failed, and keep what they hold."""
        failures = job.failures + 1
        spent = failures % MAX_ATTEMPTS == 0
        if self._end(connection, job, state="failed" if spent else "waiting", failures=failures, error=error) and spent:
            self._mark(connection, job.position, job.candidate, Status.FAILED, f"{job.stage}_failed: {error}")

    def resume(self, connection: Connection) -> None:
        """For a caller that knows that no other worker is alive: take back every lease, and retry what failed."""
        self._release(connection)
        retried = update(jobs).where(*self._in_state("failed")).values(state="waiting")
        for row in connection.execute(retried.returning(jobs.c.position, jobs.c.candidate)).all():
            self._mark(connection, row.position, _candidate(row.candidate), Status.PENDING)

    def progress(self, connection: Connection) -> float:
        """The share of the batch's work that is behind it, for an estimate of the time left."""
        counts = self.batch.counts(connection)
        open_jobs = (
            select(jobs.c.stage, func.count())
            .where(jobs.c.batch_id == self.batch.id, jobs.c.state.in_(("waiting", "running")))
            .group_by(jobs.c.stage)
        )
        by_stage = Counter(dict(connection.execute(open_jobs).tuples().all()))
        ahead = sum(share * by_stage[stage] for stage, share in _WORK_BEFORE.items())
        return (counts.total() - counts[Status.PENDING] + ahead) / max(counts.total(), 1)

    def _release(self, connection: Connection, *conditions: ColumnElement[bool]) -> None:
        released = update(jobs).where(*self._in_state("running"), *conditions)
        connection.execute(released.values(state="waiting", lease=None, lease_until=None))

    def _end(self, connection: Connection, job: Job, **values: object) -> bool:
        held = update(jobs).where(jobs.c.id == job.id, jobs.c.lease == job.lease)
        return connection.execute(held.values(lease=None, lease_until=None, **values)).rowcount == 1

    def _mark(
        self, connection: Connection, position: int, candidate: int | None, status: Status, *reasons: str
    ) -> None:
        for trajectory in self.batch.candidates(connection, position, candidate):
            self.batch.save(connection, position, trajectory.model_copy(update={"status": status, "reasons": reasons}))

    def _in_state(self, state: str) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
        return jobs.c.batch_id == self.batch.id, jobs.c.state == state


def _candidate(stored: int) -> int | None:
    return None if stored == _EVERY_CANDIDATE else stored
