"""Which workers are alive, and what holds them up. No job rests on this; it tells users why a batch stands still."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, delete, insert, select

from backtrail.errors import StoreError
from backtrail.jobs.job import RECONSTRUCTION, VERIFICATION
from backtrail.store.database import Database, now
from backtrail.store.tables import workers

REPORT_SECONDS = 3.0


def report(connection: Connection, worker: str, queues: Sequence[str], problem: str | None) -> None:
    leave(connection, worker)
    alive_until = now(connection) + 5 * REPORT_SECONDS
    connection.execute(
        insert(workers).values(id=worker, queues=" ".join(queues), problem=problem, alive_until=alive_until)
    )


def leave(connection: Connection, worker: str) -> None:
    gone = select(workers.c.id).where((workers.c.id == worker) | (workers.c.alive_until < now(connection)))
    connection.execute(delete(workers).where(workers.c.id.in_(gone.with_for_update(skip_locked=True))))


async def keep_reporting(database: Database, queues: Sequence[str], problem: Callable[[], str | None]) -> None:
    """Until it is cancelled."""
    worker = secrets.token_hex(8)
    try:
        while True:
            with suppress(StoreError):
                await database.write(partial(report, worker=worker, queues=queues, problem=problem()))
            await asyncio.sleep(REPORT_SECONDS)
    finally:
        with suppress(StoreError, TimeoutError):
            await asyncio.wait_for(database.write(partial(leave, worker=worker)), 2)


def hold_up(connection: Connection, queues: Sequence[str] = (RECONSTRUCTION, VERIFICATION)) -> str | None:
    """Why some queue has no worker that can work."""
    alive = connection.execute(select(workers).where(workers.c.alive_until > now(connection))).all()
    for queue in queues:
        problems: list[str | None] = [worker.problem for worker in alive if queue in worker.queues.split()]
        if all(problems):
            return problems[0] if problems else f"no worker serves {queue}; start one with: backtrail worker {queue}"
    return None
