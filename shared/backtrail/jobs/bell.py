"""Telling workers that a queue has jobs. Which jobs they take is the database's decision."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class Bell:
    """Within one process. A ring that is lost costs only the time until a worker's next heartbeat."""

    def __init__(self) -> None:
        self._listeners: defaultdict[str, list[asyncio.Event]] = defaultdict(list)

    def listen(self, queue: str, woken: asyncio.Event) -> None:
        self._listeners[queue].append(woken)

    def ring(self, queue: str, batch_id: str) -> None:
        """Called on the event loop, after the jobs are committed. It never waits and never fails."""
        self.wake(queue)

    @contextmanager
    def consuming(self, queues: Sequence[str]) -> Iterator[None]:
        """While this lasts, rings from other processes are heard too, where there is a way for them to come."""
        yield

    def wake(self, queue: str) -> None:
        for woken in self._listeners[queue]:
            woken.set()
