"""The gateway, put together."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

from fastapi import APIRouter
from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from backtrail.errors import StoreError
from backtrail.jobs.bell import Bell
from backtrail.jobs.job import QUEUES
from backtrail.records.batch import MAX_UPLOAD_BYTES
from backtrail.store.database import Database
from backtrail.store.deletion import delete_abandoned
from backtrail.store.tables import jobs
from backtrail.web.app import Service
from backtrail_gateway.batches import batch_routes
from backtrail_gateway.submission import Submissions
from backtrail_gateway.trajectories import trajectory_routes

_TIDY_SECONDS = 600


class _Backlog(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("backtrail_jobs", "Jobs that are not done.", labels=("queue", "state"))
        served = jobs.c.queue.in_(set(QUEUES.values()))
        query = select(jobs.c.queue, jobs.c.state, func.count()).where(served).group_by(jobs.c.state, jobs.c.queue)
        with suppress(StoreError):
            for queue, state, count in self._database.read_now(lambda connection: connection.execute(query).all()):
                gauge.add_metric((queue, state), count)
        yield gauge


@asynccontextmanager
async def gateway_service(submissions: Submissions, bell: Bell, stopping: asyncio.Event) -> AsyncIterator[Service]:
    routes, metrics = APIRouter(), CollectorRegistry()
    routes.include_router(batch_routes(submissions, bell, stopping))
    routes.include_router(trajectory_routes(submissions.database))
    metrics.register(_Backlog(submissions.database))
    tidying = asyncio.create_task(_tidy(submissions.database))
    try:
        yield Service(routes, {"/v1/batches": MAX_UPLOAD_BYTES}, metrics)
    finally:
        tidying.cancel()


async def _tidy(database: Database) -> None:
    while True:
        with suppress(StoreError):
            await asyncio.to_thread(delete_abandoned, database)
        await asyncio.sleep(_TIDY_SECONDS)
