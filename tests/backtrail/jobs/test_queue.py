import asyncio
from dataclasses import replace

import pytest

from backtrail.errors import ModelOutageError
from backtrail.jobs.job import Outcome, Stage
from backtrail.jobs.queue import MAX_ATTEMPTS, Queue
from backtrail.jobs.worker import work_through
from backtrail.records.trajectory import Status
from backtrail.store.batch import Batch
from tests.support.pipeline import blank_trajectory

KEPT = Outcome([blank_trajectory().model_copy(update={"status": Status.KEPT})])


@pytest.fixture
def queue(database, artifacts):
    queue = Queue(Batch(database, "b"), clock=lambda: 0.0)
    with database.transaction() as connection:
        queue.batch.create(connection, {})
        for position, artifact in enumerate(artifacts[:2]):
            queue.batch.add(connection, position, artifact)
            queue.batch.add_candidates(connection, position, [blank_trajectory()])
            queue.add(connection, position, Stage.ANCHOR)
    return queue


def at(queue, seconds):
    return replace(queue, clock=lambda: seconds)


def statuses(queue):
    return [candidates[0].status for _, candidates in queue.batch.results()]


def test_a_worker_that_lost_its_lease_cannot_commit(queue, database):
    with database.transaction() as connection:
        (frozen,) = queue.claim(connection, 1)
        (successor,) = at(queue, 61).claim(connection, 1)
        assert successor.id == frozen.id
        assert not queue.finish(connection, frozen, Outcome([blank_trajectory()]))
        assert queue.finish(connection, successor, KEPT)
        assert not queue.finish(connection, successor, KEPT)
        assert [job.position for job in queue.claim(connection, 9)] == [1]
    assert statuses(queue) == [Status.KEPT, Status.PENDING]


def test_a_heartbeat_keeps_a_lease(queue, database):
    with database.transaction() as connection:
        held = queue.claim(connection, 9)
        at(queue, 50).heartbeat(connection, held)
        assert at(queue, 100).claim(connection, 9) == []
        assert len(at(queue, 111).claim(connection, 9)) == 2


async def test_a_poisonous_job_fails_alone_and_is_retried_on_resuming(queue, database):
    attempts = []

    async def handler(job):
        if job.position == 0:
            attempts.append(job.failures)
            raise KeyError("poison")
        return KEPT

    await work_through(queue, {Stage.ANCHOR: handler}, lambda: 2)
    assert attempts == list(range(MAX_ATTEMPTS))
    assert statuses(queue) == [Status.FAILED, Status.KEPT]
    assert next(queue.batch.results())[1][0].reasons == ("anchor_failed: KeyError('poison')",)
    await database.run(queue.resume)
    assert statuses(queue) == [Status.PENDING, Status.KEPT]


async def test_an_outage_ends_the_run_and_uses_up_no_attempt(queue, database):
    async def handler(job):
        await asyncio.sleep(job.position * 60)
        raise ModelOutageError("away")

    with pytest.raises(ModelOutageError):
        await work_through(queue, {Stage.ANCHOR: handler}, lambda: 2)
    with database.transaction() as connection:
        queue.resume(connection)
        assert [job.failures for job in queue.claim(connection, 9)] == [0, 0]
