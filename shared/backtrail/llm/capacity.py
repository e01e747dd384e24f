"""Finding how many calls a server takes at once, and keeping to that."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

MAX_IN_FLIGHT = 1024
_START = 32
_WINDOWS_BETWEEN_TRIALS = 12
_TOLERATED = 0.15
"""Refusals up to this share are noise, or the price of staying at the server's limit."""
_MIN_WINDOW = 20


@dataclass
class Window:
    """What was seen of the calls that ended."""

    outcomes: int = 0
    strained: int = 0
    """Refused, or close to timing out."""
    refused: int = 0
    full: bool = False
    """Whether the limit held a call back."""

    def add(self, other: "Window") -> None:
        self.outcomes += other.outcomes
        self.strained += other.strained
        self.refused += other.refused
        self.full |= other.full


@dataclass
class Limit:
    """A limit on calls in flight, reviewed after each window of outcomes.

    It grows while callers wait and the server keeps up: doubling at first, then by a twentieth. It shrinks by the
    share of strained calls. Judging by shares, and not by single failures, keeps stray errors from starving a server.

    A server that queues in silence shows no strain, and a long queue there holds up whatever comes next. So doubling
    goes on only while it raises the pace. As the pace also changes with the work, doubling is tried again now and then.
    """

    value: int = _START
    window: Window = field(default_factory=Window)
    found: bool = False
    since: float = 0.0
    pace: float = 0.0
    """Calls a second before the last doubling."""
    steady: int = 0
    """Windows since then."""
    on_trial: bool = False

    def review(self, seen: Window, ceiling: int, now: float) -> None:
        self.value, window = min(self.value, ceiling), self.window
        window.add(seen)
        if window.outcomes < max(self.value, _MIN_WINDOW):
            return
        share, pace = window.strained / window.outcomes, window.outcomes / max(now - self.since, 1e-6)
        if window.refused == window.outcomes:
            pass  # The server is away, which says nothing of its size.
        elif share > _TOLERATED:
            self.found, self.on_trial, self.steady = True, False, 0
            self.value = max(1, int(self.value * max(0.5, 1 - share / 2)))
        elif window.full and self.found:
            self.value = min(ceiling, self.value + 1 + self.value // 20)
            self.steady = 0 if window.strained else self.steady + 1
            self.found, self.pace = self.steady <= _WINDOWS_BETWEEN_TRIALS or self.value < _START, pace
        elif window.full:
            self._double(pace, ceiling)
        self.window, self.since = Window(), now

    def _double(self, pace: float, ceiling: int) -> None:
        """The first doubling that gains nothing is kept, so that the server never waits for us. A trial is undone."""
        gained, self.steady = not self.steady and pace > 1.3 * self.pace, self.steady + 1
        if (gained or self.steady > _WINDOWS_BETWEEN_TRIALS) and self.value < ceiling:
            self.on_trial = not gained and 2 * self.value <= ceiling
            self.value, self.pace, self.steady = min(ceiling, 2 * self.value), pace, 0
        elif self.on_trial:
            self.value, self.on_trial = self.value if gained else self.value // 2, False


class Capacity:
    """The gate that calls pass, in one process."""

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self.limit = min(_START, ceiling)
        self.in_flight = 0
        self.closed = False
        """Set when the process is stopping: calls in flight end, and no other starts."""
        self._own = Limit()
        self._seen = Window()
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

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
        self.in_flight -= 1
        self._admit()

    def observe(self, strained: bool, refused: bool = False) -> None:
        self._seen.add(Window(1, strained, refused))
        self._review()

    def _review(self) -> None:
        self._own.review(self._seen, self.ceiling, time.monotonic())
        self.limit, self._seen = self._own.value, Window()

    def _admit(self) -> None:
        while self._waiting and self.in_flight < self.limit and not self.closed:
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
                self.in_flight += 1
        self._seen.full |= self.in_flight >= self.limit
