"""Group commit: many callers' small reads or writes, done in one transaction."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from sqlalchemy import Connection

from backtrail.store.database import Database

In = TypeVar("In")
Out = TypeVar("Out")

_MOST = 500


class Grouped(Generic[In, Out]):
    """Whatever is asked while one transaction runs goes into the next. A lone caller waits for nobody."""

    def __init__(self, database: Database, work: Callable[[Sequence[In], Connection], Sequence[Out]]) -> None:
        self._database = database
        self._work = work
        self._waiting: list[tuple[In, asyncio.Future[Out]]] = []
        self._drainer: asyncio.Task[None] | None = None

    async def __call__(self, item: In) -> Out:
        result: asyncio.Future[Out] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        if self._drainer is None or self._drainer.done():
            self._drainer = asyncio.create_task(self._drain())
        return await result

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
            try:
                values = await self._database.run(partial(self._work, [item for item, _ in group]))
            except Exception as error:
                for _, result in group:
                    if not result.done():
                        result.set_exception(error)
            else:
                for (_, result), value in zip(group, values, strict=True):
                    if not result.done():
                        result.set_result(value)
