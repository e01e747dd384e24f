"""The teacher's audit log: one record for each scored group."""

from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import Connection, insert, select

from backtrail.records.teacher import AuditRecord
from backtrail.store.database import Database
from backtrail.store.grouping import Grouped
from backtrail.store.tables import teacher_groups


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.append = Grouped(database, _append_many)

    async def page(self, before: int | None, limit: int) -> list[tuple[int, AuditRecord]]:
        """The newest first, each with its number."""
        return await self._database.read(partial(_page, before=before, limit=limit))

    def up_to(self, last: int) -> Iterator[AuditRecord]:
        before = last + 1
        while page := self._database.read_now(partial(_page, before=before, limit=500)):
            yield from (record for _, record in page)
            before = page[-1][0]


def _page(connection: Connection, before: int | None, limit: int) -> list[tuple[int, AuditRecord]]:
    query = select(teacher_groups.c.id, teacher_groups.c.record).order_by(teacher_groups.c.id.desc()).limit(limit)
    rows = connection.execute(query if before is None else query.where(teacher_groups.c.id < before))
    return [(row.id, AuditRecord.model_validate_json(row.record)) for row in rows]


def _append_many(requests: Sequence[Sequence[AuditRecord]], connection: Connection) -> list[None]:
    rows = [
        {"created_at": record.time, "policy": record.policy, "record": record.model_dump_json()}
        for records in requests
        for record in records
    ]
    connection.execute(insert(teacher_groups), rows)
    return [None] * len(requests)
