"""Progress of a run: a bar on a terminal, and a line now and then in a log."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from backtrail.jobs.queue import Queue
from backtrail.llm.transport import Transport
from backtrail.records.trajectory import Status
from backtrail_cli.terminal import say

_LOG_SECONDS = 15
_CALLS_FOR_A_TRAJECTORY = 30


@asynccontextmanager
async def showing_progress(queue: Queue, transport: Transport) -> AsyncIterator[None]:
    watcher = asyncio.create_task(_watch(queue, transport))
    try:
        yield
    finally:
        watcher.cancel()
        with suppress(asyncio.CancelledError):
            await watcher


async def _watch(queue: Queue, transport: Transport) -> None:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), BarColumn(bar_width=12), TextColumn("{task.description}", markup=False))
    started, first, logged = time.monotonic(), None, time.monotonic() - _LOG_SECONDS
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1.0)
        while True:
            counts, done = await queue.batch.database.run(lambda c: (queue.batch.counts(c), queue.progress(c)))
            first = done if first is None else first
            total, elapsed, spent = counts.total(), time.monotonic() - started, transport.spent
            # A small batch has all of its jobs running at once, so until some end, only its calls show progress.
            done = max(done, min(0.7, first + spent.calls / (_CALLS_FOR_A_TRAJECTORY * total)))
            pace = (done - first) / max(elapsed, 1e-9)
            left = timedelta(seconds=round((1 - done) / pace)) if pace > 0 else "?"
            line = (
                f"{total - counts[Status.PENDING]}/{total}, {counts[Status.KEPT]} kept"
                f" | {60 * pace * total:.1f}/min | {left} left"
                f" | tokens {spent.prompt_tokens / 1000:,.0f}k in, {spent.completion_tokens / 1000:,.0f}k out"
            )
            bar.update(task, completed=done, description=line)
            if not console.is_terminal and time.monotonic() - logged >= _LOG_SECONDS:
                logged = time.monotonic()
                say(line)
            await asyncio.sleep(1)
