"""Finding how many calls a server takes at once."""

import asyncio
from collections import deque

_START = 32
_TOLERATED = 0.15
"""Refusals up to this share are noise, or the price of staying at the server's limit."""
_MIN_WINDOW = 20


class Capacity:
    """A limit on calls in flight, reviewed after each window of outcomes.

    It grows while callers wait and the server keeps up: doubling at first, then by a twentieth. It shrinks by
    the share of calls that the server refused or that came close to timing out. Judging by shares, and not by
    single failures, keeps a server's stray errors from starving it.
    """

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self.limit = min(_START, ceiling)
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._outcomes = self._strained = 0
        self._full = self._found = False

    async def acquire(self, urgent: bool = False) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if urgent else self._waiting.append)(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._in_flight -= 1
        self._admit()

    def observe(self, strained: bool) -> None:
        self._outcomes += 1
        self._strained += strained
        if self._outcomes < max(self.limit, _MIN_WINDOW):
            return
        share = self._strained / self._outcomes
        if share > _TOLERATED:
            self._found = True
            self.limit = max(1, int(self.limit * max(0.5, 1 - share / 2)))
        elif self._full:
            self.limit = min(self._ceiling, self.limit + (1 + self.limit // 20 if self._found else self.limit))
        self._outcomes = self._strained = 0
        self._full = False

    def _admit(self) -> None:
        while self._waiting and self._in_flight < self.limit:
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
                self._in_flight += 1
        self._full |= self._in_flight >= self.limit
