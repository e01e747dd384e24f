"""Progress of a run or an index: a bar on a terminal, and a line now and then in a log."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from sqlalchemy import Connection

from backtrail.jobs.control import progress
from backtrail.llm.transport import Transport
from backtrail.records.batch import Counts
from backtrail.store.batch import Batch
from backtrail.store.listing import batch_status
from backtrail_cli.terminal import say

_LOG_SECONDS = 15
_CALLS_FOR_A_TRAJECTORY = 30


def _bar() -> Progress:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), BarColumn(bar_width=12), TextColumn("{task.description}", markup=False))
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def showing_indexing() -> Iterator[Callable[[str, int, float], None]]:
    began: dict[str, float] = {}
    logged = time.monotonic()
    with _bar() as bar:
        task = bar.add_task("indexing", total=1.0)

        def show(stage: str, count: int, share: float) -> None:
            nonlocal logged
            now = time.monotonic()
            left = (now - began.setdefault(stage, now)) * (1 - share) / share if 0 < share < 1 else None
            line = f"{stage}: {count:,}" + (f", {share:.0%} | {timedelta(seconds=round(left))} left" if left else "")
            bar.update(task, completed=min(share, 0.999), description=line)
            if bar.disable and now - logged >= _LOG_SECONDS:
                logged = now
                say(line)

        yield show


@asynccontextmanager
async def showing_progress(batch: Batch, transport: Transport) -> AsyncIterator[None]:
    watcher = asyncio.create_task(_watch(batch, transport))
    try:
        yield
    finally:
        watcher.cancel()
        with suppress(asyncio.CancelledError):
            await watcher


async def _watch(batch: Batch, transport: Transport) -> None:
    started, first, logged = time.monotonic(), None, time.monotonic() - _LOG_SECONDS
    with _bar() as bar:
        task = bar.add_task("", total=1.0)
        while True:
            counts, done = await batch.database.read(partial(_standing, batch=batch))
            first = done if first is None else first
            total, elapsed, spent = max(counts.total, 1), time.monotonic() - started, transport.spent
            # A small batch has all of its jobs running at once, so until some end, only its calls show progress.
            done = max(done, min(0.7, first + spent.calls / (_CALLS_FOR_A_TRAJECTORY * total)))
            pace = (done - first) / max(elapsed, 1e-9)
            left = timedelta(seconds=round((1 - done) / pace)) if pace > 0 else "?"
            line = (
                f"{total - counts.pending}/{total}, {counts.kept} kept"
                f" | {60 * pace * total:.1f}/min | {left} left"
                f" | tokens {spent.prompt_tokens / 1000:,.0f}k in, {spent.completion_tokens / 1000:,.0f}k out"
            )
            bar.update(task, completed=done, description=line)
            if bar.disable and time.monotonic() - logged >= _LOG_SECONDS:
                logged = time.monotonic()
                say(line)
            await asyncio.sleep(1)


def _standing(connection: Connection, batch: Batch) -> tuple[Counts, float]:
    counts = batch_status(connection, batch).counts
    return counts, progress(connection, batch, counts)
