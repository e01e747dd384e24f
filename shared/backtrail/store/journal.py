"""The call journal: every request and reply, under the hash that the model client gives them."""

import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from sqlalchemy import Connection, Executable, bindparam, delete, select

from backtrail.llm.request import Reply, Request
from backtrail.records.usage import Usage
from backtrail.store.database import Database, Upsert, insert_new, upsert
from backtrail.store.grouping import Grouped
from backtrail.store.tables import batch_calls, batch_usage, calls

_KNOWN = select(calls.c.key, calls.c.purpose, calls.c.reply).where(calls.c.key.in_(bindparam("keys", expanding=True)))
_BATCH_GATHER_SECONDS = 0.06
_Entry = tuple[str, str, Request, Reply]
_Known = dict[str, tuple[str, Reply]]


class StoredJournal:
    """All work shares one journal. A batch also notes the calls that it used, which is where its usage comes from."""

    def __init__(self, database: Database, batch_id: str | None = None) -> None:
        self._database = database
        self._batch_id = batch_id
        gather_seconds = _BATCH_GATHER_SECONDS if batch_id else 0.0
        self._read = Grouped(database, self._read_many, gather_seconds)
        self._write = Grouped(database, self._write_many, gather_seconds)

    async def recall(self, key: str) -> Reply | None:
        return await self._read(key)

    async def record(self, key: str, purpose: str, request: Request, reply: Reply) -> Reply:
        return await self._write((key, purpose, request, reply))

    async def forget(self, keys: Collection[str]) -> None:
        await self._database.write(lambda connection: connection.execute(delete(calls).where(calls.c.key.in_(keys))))

    def _read_many(self, keys: Sequence[str], connection: Connection) -> list[Reply | None]:
        known = _known(connection, keys)
        self._note(connection, known, paid=False)
        return [known[key][1] if key in known else None for key in keys]

    def _write_many(self, entries: Sequence[_Entry], connection: Connection) -> list[Reply]:
        # In the order of their keys, so that two workers never wait for each other.
        rows = [
            {
                "key": key,
                "purpose": purpose,
                "created_at": time.time(),
                "reply": reply.model_dump_json(exclude_defaults=True),
                "request": zlib.compress(request.model_dump_json().encode(), 1),
            }
            for key, purpose, request, reply in sorted(entries, key=lambda entry: entry[0])
        ]
        new = set(connection.scalars(insert_new(connection, calls).returning(calls.c.key), rows))
        known = {key: (purpose, reply) for key, purpose, _, reply in reversed(entries)}
        if beaten := known.keys() - new:
            known |= _known(connection, beaten)
        self._note(connection, known, paid=True)
        return [known[entry[0]][1] for entry in entries]

    def _note(self, connection: Connection, known: Mapping[str, tuple[str, Reply]], paid: bool) -> None:
        if not (self._batch_id and known):
            return
        rows = [{"batch_id": self._batch_id, "key": key} for key in sorted(known)]
        added: defaultdict[str, Usage] = defaultdict(Usage)
        for key in connection.scalars(insert_new(connection, batch_calls).returning(batch_calls.c.key), rows):
            added[known[key][0]] += known[key][1].usage
        if added:
            place = {"batch_id": self._batch_id, "paid": paid}
            sums = [place | {"purpose": purpose} | added[purpose].model_dump() for purpose in sorted(added)]
            connection.execute(_adding(upsert(connection, batch_usage)), sums)


@cache
def _adding(insert: Upsert) -> Executable:
    sums = {name: batch_usage.c[name] + insert.excluded[name] for name in Usage.model_fields}
    return insert.on_conflict_do_update(index_elements=batch_usage.primary_key.columns, set_=sums)


def _known(connection: Connection, keys: Collection[str]) -> _Known:
    rows = connection.execute(_KNOWN, {"keys": list(keys)})
    return {row.key: (row.purpose, Reply.model_validate_json(row.reply)) for row in rows}


def find_call(connection: Connection, key: str) -> tuple[Request, Reply] | None:
    row = connection.execute(select(calls.c.request, calls.c.reply).where(calls.c.key == key)).first()
    if row is None:
        return None
    return Request.model_validate_json(zlib.decompress(row.request)), Reply.model_validate_json(row.reply)
