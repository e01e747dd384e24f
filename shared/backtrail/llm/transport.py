"""Getting one request answered: within the server's capacity, with jittered retries."""

import asyncio
import random
import time

from backtrail.errors import CallError, ModelOutageError
from backtrail.llm.capacity import Capacity
from backtrail.llm.request import (
    Backend,
    OverloadError,
    Reply,
    Request,
    SlowError,
    TransientError,
    UnreachableError,
)
from backtrail.records.usage import Usage

MAX_FAILURES = 5
MAX_PAUSE_SECONDS = 10.0


class Transport:
    """One for each model in a process, so that all work shares its capacity."""

    def __init__(
        self,
        backend: Backend,
        *,
        max_in_flight: int = 1024,
        slow_seconds: float = 150.0,
        outage_seconds: float = 120.0,
        pause_seconds: float = 0.2,
    ) -> None:
        self.info = backend.info
        self.capacity = Capacity(min(max_in_flight, backend.info.max_in_flight))
        self.spent = Usage()
        self._backend = backend
        self._slow_seconds = slow_seconds
        self._outage_seconds = outage_seconds
        self._pause_seconds = pause_seconds
        self._last_reply = 0.0
        self._jitter = random.Random()

    async def send(self, request: Request, urgent: bool = False) -> Reply:
        """A request that the server fails is given up after a few tries; a busy or absent server is waited for."""
        failures, pause, turned_away = 0, self._pause_seconds, None
        while True:
            try:
                return await self._attempt(request, urgent)
            except (OverloadError, UnreachableError) as error:
                turned_away = turned_away or time.monotonic()
                if time.monotonic() - max(turned_away, self._last_reply) > self._outage_seconds:
                    raise ModelOutageError(
                        f"the model server gave no reply for {self._outage_seconds:g} s: {error}"
                    ) from error
                asked = error.retry_after if isinstance(error, OverloadError) else 0.0
            except TransientError as error:
                failures, asked = failures + 1, 0.0
                if failures == MAX_FAILURES:
                    raise CallError(f"the model server failed {failures} times: {error}") from error
            await asyncio.sleep(min(asked, self._outage_seconds) + self._jitter.uniform(0, pause))
            pause = min(2 * pause, MAX_PAUSE_SECONDS)

    async def _attempt(self, request: Request, urgent: bool) -> Reply:
        await self.capacity.acquire(urgent)
        started = time.monotonic()
        try:
            reply = await self._backend.complete(request)
        except (OverloadError, SlowError):
            self.capacity.observe(strained=True)
            raise
        else:
            self._last_reply = time.monotonic()
            self.capacity.observe(strained=self._last_reply - started > self._slow_seconds)
        finally:
            self.capacity.release()
        self.spent += reply.usage
        if any(choice.finish == "aborted" for choice in reply.choices):
            raise TransientError("the server aborted the generation")
        return reply
