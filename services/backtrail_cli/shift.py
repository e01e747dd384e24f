"""A worker that stays: it waits out whatever is away, says what that is, and stops cleanly."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import aiohttp
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from backtrail.client.service import Address
from backtrail.client.tools import RemoteTools, Tools
from backtrail.errors import BacktrailError, NoServerError, StoreError
from backtrail.jobs import presence
from backtrail.jobs.job import INTAKE, RECONSTRUCTION, VERIFICATION, Job, Stage
from backtrail.jobs.queue import Queue
from backtrail.jobs.reading import read_next
from backtrail.jobs.shares import SharedCapacity
from backtrail.jobs.worker import Worker
from backtrail.llm.transport import Transport
from backtrail.records.usage import Usage
from backtrail_cli import wiring
from backtrail_cli.settings import Settings
from backtrail_cli.workshop import Workshop
from backtrail_reconstruction.budget import Budget

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_DRAIN_SECONDS = 5.0
_FOLLOWING = {Stage.READ: RECONSTRUCTION, Stage.ANCHOR: RECONSTRUCTION, Stage.RECONSTRUCT: VERIFICATION}


class Shift:
    def __init__(self, settings: Settings, parts: wiring.Parts, queues: Sequence[str]) -> None:
        self._settings = settings
        self._parts = parts
        self._queues = queues
        self._queue = Queue(parts.database, settings.lease_seconds)
        self._woken = asyncio.Event()
        self._transport: Transport | None = None
        self._spent_before = Usage()
        self._problem: str | None = None
        self.metrics = CollectorRegistry()
        named: dict[str, Any] = {"namespace": "backtrail_worker", "registry": self.metrics}
        self._ended = Counter("jobs", "Jobs ended.", ("stage", "result"), **named)
        self._seconds = Histogram("job_seconds", "Time of a job.", ("stage",), buckets=(1, 10, 60, 300, 1800), **named)
        Gauge("calls_in_flight", "Model calls in flight.", **named).set_function(partial(self._calls, "in_flight"))
        Gauge("calls_granted", "Its part of the shared limit.", **named).set_function(partial(self._calls, "limit"))
        spent = Gauge("spent", "Calls and tokens since it started.", ("kind",), **named)
        for kind in Usage.model_fields:
            spent.labels(kind).set_function(partial(self._spent, kind))

    def problem(self) -> str | None:
        return self._problem or (self._transport.problem if self._transport else None)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[list[asyncio.Task[None]]]:
        """A wrong model name or key is refused now. A model server that is not up yet is waited for."""
        with suppress(NoServerError):
            async with self._parts.backend(self._settings) as backend:
                Budget.check(backend.info.context_tokens)
        bell, reads = self._parts.bell, RECONSTRUCTION in self._queues
        for queue in self._queues:
            bell.listen(queue, self._woken)
        async with self._tools() as tools:
            loops = [
                presence.keep_reporting(self._parts.database, self._queues, self.problem),
                self._persist(partial(self._work, tools)),
            ]
            loops += [self._persist(self._reader().work)] if reads else []
            tasks = [asyncio.create_task(loop) for loop in loops]
            with bell.consuming([*self._queues, INTAKE] if reads else self._queues):
                try:
                    yield tasks
                finally:
                    await self._drain()
                    for task in tasks:
                        task.cancel()
                    await asyncio.wait(tasks)

    @asynccontextmanager
    async def _tools(self) -> AsyncIterator[Callable[[str], Tools]]:
        if self._settings.tools_url is None:
            yield wiring.open_catalogue(self._settings).tools
            return
        address = Address.of("tools service", self._settings.tools_url, self._settings.key())
        timeout, connector = aiohttp.ClientTimeout(total=120, sock_connect=5), aiohttp.TCPConnector(limit=32)
        async with aiohttp.ClientSession(timeout=timeout, connector=connector) as session:
            yield partial(RemoteTools, session, address)

    def _reader(self) -> Worker:
        """Reading needs no model, so it goes on while the model is away."""
        read = partial(read_next, self._parts.database, self._parts.aside())
        worker = Worker(self._queue, [INTAKE], read, lambda: 1, on_end=self._on_end)
        self._parts.bell.listen(INTAKE, worker.woken)
        return worker

    async def _work(self, tools: Callable[[str], Tools]) -> None:
        settings, database = self._settings, self._parts.database
        async with self._parts.backend(settings) as backend:
            Budget.check(backend.info.context_tokens)
            shared = SharedCapacity(database, backend.info.identity, wiring.ceiling(settings, backend))
            async with shared.kept_up():
                self._spent_before += self._transport.spent if self._transport else Usage()
                self._transport, self._problem = wiring.transport(settings, backend, capacity=shared), None
                workshop = Workshop(settings, self._parts, self._transport, tools)
                # Later stages first, so that what has been begun is finished.
                queues = sorted(self._queues, key=(VERIFICATION, RECONSTRUCTION).index)
                await Worker(
                    self._queue, queues, workshop.handle, workshop.slots, on_end=self._on_end, woken=self._woken
                ).work()

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await work()
            except BacktrailError as error:
                if str(error) != self._problem:
                    logger.warning("Waiting: %s", error)
                # Only the model's loop takes a problem back, and without the store that one fails too.
                self._problem = self._problem if isinstance(error, StoreError) else str(error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _drain(self) -> None:
        """Calls in flight are paid for, so they get a moment to reach the journal."""
        if self._transport and (capacity := self._transport.capacity):
            capacity.closed, give_up = True, time.monotonic() + _DRAIN_SECONDS
            while capacity.in_flight and time.monotonic() < give_up:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            await asyncio.sleep(0.3)

    def _on_end(self, job: Job, result: str, seconds: float) -> None:
        self._ended.labels(job.stage, result).inc()
        self._seconds.labels(job.stage).observe(seconds)
        if result == "done" and job.stage in _FOLLOWING:
            self._parts.bell.ring(_FOLLOWING[job.stage], job.batch_id)

    def _calls(self, name: str) -> float:
        return getattr(self._transport.capacity, name) if self._transport else 0

    def _spent(self, kind: str) -> float:
        return float(getattr(self._spent_before + (self._transport.spent if self._transport else Usage()), kind))
