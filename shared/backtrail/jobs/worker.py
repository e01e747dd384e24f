"""Running a batch's jobs on one event loop. Stages overlap, with no barrier between them."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from backtrail.errors import CallError, InputError, ModelOutageError, StoreError, ToolError
from backtrail.jobs.job import Handler, Job, Stage
from backtrail.jobs.queue import Queue
from backtrail.text.words import clip, one_line

logger = logging.getLogger(__name__)


async def work_through(queue: Queue, handlers: Mapping[Stage, Handler], slots: Callable[[], int]) -> None:
    """Return when no job is left. A fault that is no job's own ends the run and uses up no attempt."""
    run = queue.batch.database.run
    running: dict[asyncio.Task[None], Job] = {}
    heartbeat_seconds, last_heartbeat = queue.lease_seconds / 4, time.monotonic()
    try:
        while True:
            if time.monotonic() - last_heartbeat >= heartbeat_seconds:
                last_heartbeat = time.monotonic()
                await run(partial(queue.heartbeat, held=list(running.values())))
            if (free := slots() - len(running)) > 0:
                for job in await run(partial(queue.claim, most=free)):
                    running[asyncio.create_task(_attempt(queue, handlers[job.stage], job))] = job
            if not running:
                return
            done, _ = await asyncio.wait(running, timeout=heartbeat_seconds, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
                del running[task]
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _attempt(queue: Queue, handler: Handler, job: Job) -> None:
    run = queue.batch.database.run
    try:
        outcome = await handler(job)
    except (InputError, ModelOutageError, StoreError):
        raise
    except (CallError, ToolError) as error:
        await run(partial(queue.fail, job=job, error=str(error)))
    # One record that trips a bug must not sink the batch.
    except Exception as error:
        logger.debug("job %s failed", job.id, exc_info=True)
        await run(partial(queue.fail, job=job, error=clip(one_line(repr(error)), 300)))
    else:
        await run(partial(queue.finish, job=job, outcome=outcome))
