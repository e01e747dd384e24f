"""Getting one request answered: within the server's capacity, with jittered retries."""

import asyncio
import random
import time

from backtrail.errors import CallError, ModelOutageError
from backtrail.llm.capacity import MAX_IN_FLIGHT, Capacity
from backtrail.llm.prompts import Prompt
from backtrail.llm.request import (
    Backend,
    OverloadError,
    Reply,
    Request,
    SlowError,
    TransientError,
    UnreachableError,
)
from backtrail.llm.sharing import Shared
from backtrail.records.usage import Usage

MAX_FAILURES = 5
MAX_PAUSE_SECONDS = 10.0
_CANARY = Request.of(Prompt("Say yes."), max_tokens=1)


class Transport:
    """One for each model in a process, so that all work shares its capacity."""

    def __init__(
        self,
        backend: Backend,
        *,
        capacity: Capacity | None = None,
        slow_seconds: float = 150.0,
        outage_seconds: float = 120.0,
        pause_seconds: float = 0.2,
    ) -> None:
        self.info = backend.info
        self.capacity = capacity or Capacity(min(MAX_IN_FLIGHT, backend.info.max_in_flight))
        self.spent = Usage()
        self._backend = backend
        self._slow_seconds = slow_seconds
        self._outage_seconds = outage_seconds
        self._pause_seconds = pause_seconds
        self._last_reply = 0.0
        self._turned_away: str | None = None
        self._canary: Shared[Reply] = Shared()
        self._jitter = random.Random()

    @property
    def problem(self) -> str | None:
        """Why no call has been answered for a while, if that is so."""
        silent = time.monotonic() - self._last_reply > MAX_PAUSE_SECONDS
        return self._turned_away if silent else None

    async def send(self, request: Request, urgent: bool = False) -> Reply:
        """A request that the server fails is given up after a few tries; a busy or absent server is waited for."""
        failures, pause, waiting_since = 0, self._pause_seconds, None
        while True:
            try:
                return await self._attempt(request, urgent)
            except TransientError as error:
                asked = error.retry_after if isinstance(error, OverloadError) else 0.0
                if not isinstance(error, OverloadError | UnreachableError) and (not failures or await self._is_up()):
                    failures += 1
                    if failures == MAX_FAILURES:
                        raise CallError(f"the model server failed {failures} times: {error}") from error
                else:
                    self._turned_away, waiting_since = str(error), waiting_since or time.monotonic()
                    if time.monotonic() - max(waiting_since, self._last_reply) > self._outage_seconds:
                        raise ModelOutageError(
                            f"the model server gave no reply for {self._outage_seconds:g} s: {error}"
                        ) from error
            await asyncio.sleep(min(asked, self._outage_seconds) + self._jitter.uniform(0, pause))
            pause = min(2 * pause, MAX_PAUSE_SECONDS)

    async def _is_up(self) -> bool:
        """A server that fails everything is away, whatever status it gives, and the request is not to blame."""
        try:
            await self._canary.result("", lambda: self._attempt(_CANARY, urgent=True))
        except TransientError:
            return False
        return True

    async def _attempt(self, request: Request, urgent: bool) -> Reply:
        await self.capacity.acquire(urgent)
        started = time.monotonic()
        try:
            reply = await self._backend.complete(request)
        except (OverloadError, SlowError) as error:
            self.capacity.observe(strained=True, refused=isinstance(error, OverloadError))
            raise
        else:
            self._last_reply, self._turned_away = time.monotonic(), None
            self.capacity.observe(strained=self._last_reply - started > self._slow_seconds)
        finally:
            self.capacity.release()
        self.spent += reply.usage
        if any(choice.finish == "aborted" for choice in reply.choices):
            raise TransientError("the server aborted the generation")
        return reply
