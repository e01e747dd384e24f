"""The teacher's audit log: one record for each scored group."""

from collections.abc import Sequence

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
        query = select(teacher_groups.c.id, teacher_groups.c.record).order_by(teacher_groups.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(teacher_groups.c.id < before)
        rows = await self._database.read(lambda connection: connection.execute(query).all())
        return [(row.id, AuditRecord.model_validate_json(row.record)) for row in rows]


def _append_many(requests: Sequence[Sequence[AuditRecord]], connection: Connection) -> list[None]:
    rows = [
        {"created_at": record.time, "policy": record.policy, "record": record.model_dump_json()}
        for records in requests
        for record in records
    ]
    connection.execute(insert(teacher_groups), rows)
    return [None] * len(requests)
