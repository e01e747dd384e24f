"""The call journal: every request and reply, under the hash that the model client gives them."""

import time
import zlib
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, func, select

from backtrail.llm.request import Reply, Request
from backtrail.records.usage import Usage
from backtrail.store.database import Database, insert_new
from backtrail.store.grouping import Grouped
from backtrail.store.tables import batch_calls, calls

_REPLIES = select(calls.c.key, calls.c.reply).where(calls.c.key.in_(bindparam("keys", expanding=True)))
_Entry = tuple[str, str, Request, Reply]


class StoredJournal:
    """All work shares one journal. A batch also notes the calls that it used, which is where its usage comes from."""

    def __init__(self, database: Database, batch_id: str | None = None) -> None:
        self._database = database
        self._batch_id = batch_id
        self._read = Grouped(database, self._read_many)
        self._write = Grouped(database, self._write_many)

    async def recall(self, key: str) -> Reply | None:
        stored = await self._read(key)
        return None if stored is None else Reply.model_validate_json(stored)

    async def record(self, key: str, purpose: str, request: Request, reply: Reply) -> None:
        await self._write((key, purpose, request, reply))

    async def forget(self, keys: Collection[str]) -> None:
        await self._database.run(lambda connection: connection.execute(delete(calls).where(calls.c.key.in_(keys))))

    def usage_by_purpose(self) -> dict[str, Usage]:
        sums = (func.sum(calls.c[name]).label(name) for name in Usage.model_fields if name != "calls")
        query = (
            select(calls.c.purpose, func.count().label("calls"), *sums)
            .join_from(batch_calls, calls)
            .where(batch_calls.c.batch_id == self._batch_id)
            .group_by(calls.c.purpose)
            .order_by(calls.c.purpose)
        )
        with self._database.transaction() as connection:
            rows = connection.execute(query).mappings().all()
        return {row["purpose"]: Usage(**{name: row[name] for name in Usage.model_fields}) for row in rows}

    def _read_many(self, keys: Sequence[str], connection: Connection) -> list[str | None]:
        found = {row.key: row.reply for row in connection.execute(_REPLIES, {"keys": keys})}
        self._note(connection, found)
        return [found.get(key) for key in keys]

    def _write_many(self, entries: Sequence[_Entry], connection: Connection) -> list[None]:
        rows = [
            {
                "key": key,
                "purpose": purpose,
                "created_at": time.time(),
                "reply": reply.model_dump_json(exclude_defaults=True),
                "request": zlib.compress(request.model_dump_json().encode(), 1),
                **reply.usage.model_dump(exclude={"calls"}),
            }
            for key, purpose, request, reply in entries
        ]
        connection.execute(insert_new(calls), rows)
        self._note(connection, [entry[0] for entry in entries])
        return [None] * len(entries)

    def _note(self, connection: Connection, keys: Collection[str]) -> None:
        if self._batch_id and keys:
            connection.execute(insert_new(batch_calls), [{"batch_id": self._batch_id, "key": key} for key in keys])


def find_call(database: Database, key: str) -> tuple[Request, Reply] | None:
    with database.transaction() as connection:
        row = connection.execute(select(calls.c.request, calls.c.reply).where(calls.c.key == key)).first()
    if row is None:
        return None
    return Request.model_validate_json(zlib.decompress(row.request)), Reply.model_validate_json(row.reply)
