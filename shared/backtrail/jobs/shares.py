"""One limit on calls to a model, for all workers.

A few times a second, each worker reports what it saw and wants, and is granted a part of the limit. Grants never add
up to more than the limit, and no call waits for a round trip. The ledger is a row of the database, which outlives a
flushed Redis and also serves a laptop.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from pydantic import TypeAdapter
from sqlalchemy import Connection, select, update

from backtrail.errors import StoreError
from backtrail.llm.capacity import Capacity, Limit, Window
from backtrail.records.base import digest
from backtrail.store.database import Database, insert_new, now
from backtrail.store.tables import call_limits

_SYNC_SECONDS = 0.25
_IDLE_SYNC_SECONDS = 1.0
_GRANT_SECONDS = 10.0


@dataclass
class Share:
    ceiling: int
    wanted: int
    held: int
    """What the worker may have in flight: its grant, or more while it comes down from a larger one."""
    until: float = 0.0


@dataclass
class Ledger:
    limit: Limit = field(default_factory=Limit)
    shares: dict[str, Share] = field(default_factory=dict)

    def settle(self, worker: str, report: Share, seen: Window, at: float) -> int:
        """The worker's new grant. `report.held` is the most that it can have in flight until it hears of that."""
        self.shares = {name: share for name, share in self.shares.items() if share.until > at}
        if not self.shares:
            self.limit = Limit()
        self.shares[worker] = report
        seen.full = sum(share.wanted for share in self.shares.values()) >= self.limit.value
        self.limit.review(seen, min(share.ceiling for share in self.shares.values()), at)
        # The order turns, so that with fewer calls than workers each still gets some.
        names = sorted(self.shares)
        names = names[(turn := int(at / 2) % len(names)) :] + names[:turn]
        due = fair_parts(self.limit.value, [self.shares[name].wanted for name in names])[names.index(worker)]
        free = self.limit.value - sum(share.held for name, share in self.shares.items() if name != worker)
        grant = max(0, min(due, free))
        report.held, report.until = max(grant, report.held), at + _GRANT_SECONDS
        return grant


def fair_parts(total: int, wants: Sequence[int]) -> list[int]:
    """Nobody gets more than another who wants more. What nobody wants is spread evenly, ready for a burst."""
    parts, left = [0] * len(wants), total
    for done, at in enumerate(sorted(range(len(wants)), key=lambda at: min(wants[at], total))):
        parts[at] = min(wants[at], left // (len(wants) - done))
        left -= parts[at]
    return [part + (left + at) // len(wants) for at, part in enumerate(parts)]


_LEDGER = TypeAdapter(Ledger)


class SharedCapacity(Capacity):
    def __init__(self, database: Database, model: str, ceiling: int) -> None:
        super().__init__(ceiling)
        self.limit = self.total = 0
        self._database = database
        self._model = digest(model)
        self._name = secrets.token_hex(8)
        self._good_until = 0.0

    @asynccontextmanager
    async def kept_up(self) -> AsyncIterator["SharedCapacity"]:
        await self._sync()
        task = asyncio.create_task(self._keep_up())
        try:
            yield self
        finally:
            task.cancel()
            await asyncio.wait([task])
            with suppress(StoreError, TimeoutError):
                await asyncio.wait_for(self._database.write(partial(self._settle, report=None, seen=Window())), 2)

    async def _keep_up(self) -> None:
        while True:
            for _ in range(round(_IDLE_SYNC_SECONDS / _SYNC_SECONDS)):
                await asyncio.sleep(_SYNC_SECONDS)
                if self.in_flight or self.waiting:
                    break
            with suppress(StoreError):
                await self._sync()

    async def _sync(self) -> None:
        asked, seen, self._seen = time.monotonic(), self._seen, Window()
        report = Share(self.ceiling, self.in_flight + self.waiting, max(self.limit, self.in_flight))
        self.limit, self.total = await self._database.write(partial(self._settle, report=report, seen=seen))
        self._good_until = asked + _GRANT_SECONDS
        self._admit()

    def _settle(self, connection: Connection, report: Share | None, seen: Window) -> tuple[int, int]:
        ours = call_limits.c.model == self._model
        query = select(call_limits.c.record, now(connection)).where(ours).with_for_update()
        if not (row := connection.execute(query).first()):
            connection.execute(insert_new(connection, call_limits), {"model": self._model, "record": "{}"})
            row = connection.execute(query).one()
        ledger, grant = _LEDGER.validate_json(row[0]), 0
        if report:
            grant = ledger.settle(self._name, report, seen, row[1])
        else:
            ledger.shares.pop(self._name, None)
        connection.execute(update(call_limits).where(ours), {"record": _LEDGER.dump_json(ledger).decode()})
        return grant, ledger.limit.value

    def _review(self) -> None:
        """The ledger does that, from what all workers saw."""

    def _admit(self) -> None:
        # After a freeze, the others have long since shared this worker's grant out.
        if time.monotonic() < self._good_until:
            super()._admit()
