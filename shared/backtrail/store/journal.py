"""The call journal: every request and reply, under the hash that the model client gives them."""

import time
import zlib
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from backtrail.llm.request import Reply, Request
from backtrail.records.usage import Usage
from backtrail.store.database import Database, insert_new
from backtrail.store.tables import batch_calls, calls

_REPLY = select(calls.c.reply).where(calls.c.key == bindparam("key"))


@dataclass(frozen=True)
class BatchJournal:
    """Batches share one journal. Each notes the calls that it used, which is where its usage comes from."""

    database: Database
    batch_id: str

    async def recall(self, key: str) -> Reply | None:
        def work(connection: Connection) -> str | None:
            stored: str | None = connection.scalar(_REPLY, {"key": key})
            if stored is not None:
                self._note(connection, key)
            return stored

        stored = await self.database.run(work)
        return None if stored is None else Reply.model_validate_json(stored)

    async def record(self, key: str, purpose: str, request: Request, reply: Reply) -> None:
        def work(connection: Connection) -> None:
            row = {
                "key": key,
                "purpose": purpose,
                "created_at": time.time(),
                "reply": reply.model_dump_json(exclude_defaults=True),
                "request": zlib.compress(request.model_dump_json().encode(), 1),
                **reply.usage.model_dump(exclude={"calls"}),
            }
            connection.execute(insert_new(calls), row)
            self._note(connection, key)

        await self.database.run(work)

    def usage_by_purpose(self) -> dict[str, Usage]:
        sums = (func.sum(calls.c[name]).label(name) for name in Usage.model_fields if name != "calls")
        query = (
            select(calls.c.purpose, func.count().label("calls"), *sums)
            .join_from(batch_calls, calls)
            .where(batch_calls.c.batch_id == self.batch_id)
            .group_by(calls.c.purpose)
            .order_by(calls.c.purpose)
        )
        with self.database.transaction() as connection:
            rows = connection.execute(query).mappings().all()
        return {row["purpose"]: Usage(**{name: row[name] for name in Usage.model_fields}) for row in rows}

    def _note(self, connection: Connection, key: str) -> None:
        connection.execute(insert_new(batch_calls), {"batch_id": self.batch_id, "key": key})


def find_call(database: Database, key: str) -> tuple[Request, Reply] | None:
    with database.transaction() as connection:
        row = connection.execute(select(calls.c.request, calls.c.reply).where(calls.c.key == key)).first()
    if row is None:
        return None
    return Request.model_validate_json(zlib.decompress(row.request)), Reply.model_validate_json(row.reply)
