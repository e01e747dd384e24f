"""Uploaded records, kept as they came until a worker has read them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from sqlalchemy import ColumnElement, Connection, delete, select

from backtrail.records.artifact import BadRecord
from backtrail.store.database import insert_new
from backtrail.store.tables import inputs
from backtrail.text.rows import Place, Raw

PART_RECORDS = 200
PART_BYTES = 4 * 2**20
"""A part is what one job reads: a second or two of work."""


def size(raw: Raw | BadRecord) -> int:
    return len(raw.content) if isinstance(raw, Raw) else 0


def parts(raws: Iterable[Raw | BadRecord]) -> Iterator[list[Raw | BadRecord]]:
    part, held = [], 0
    for raw in raws:
        part.append(raw)
        held += size(raw)
        if len(part) == PART_RECORDS or held >= PART_BYTES:
            yield part
            part, held = [], 0
    if part:
        yield part


def store_part(connection: Connection, batch_id: str, first: int, part: Sequence[Raw | BadRecord]) -> None:
    rows: list[dict[str, object]] = []
    for number, raw in enumerate(part, first):
        stored, fault = (raw, None) if isinstance(raw, Raw) else (Raw(Place(raw.file, raw.line), b""), raw.cause)
        where = {"batch_id": batch_id, "number": number, "file": stored.place.file, "line": stored.place.line}
        rows.append(
            where | {"size": size(raw), "fault": fault, "content": stored.content, "kind": stored.kind, "id": stored.id}
        )
    connection.execute(insert_new(connection, inputs), rows)


def load_part(connection: Connection, batch_id: str, first: int, most: int = PART_RECORDS) -> list[Raw | BadRecord]:
    def numbers(count: int) -> tuple[ColumnElement[bool], ...]:
        return inputs.c.batch_id == batch_id, inputs.c.number.between(first, first + count - 1)

    sizes = connection.scalars(select(inputs.c.size).where(*numbers(most)).order_by(inputs.c.number))
    count = 1 + sum(held < PART_BYTES for held in accumulate(sizes))
    rows = connection.execute(select(inputs).where(*numbers(min(count, most))).order_by(inputs.c.number))
    return [
        Raw(Place(row.file, row.line), row.content, row.kind, row.id)
        if row.fault is None
        else Place(row.file, row.line).bad(row.fault)
        for row in rows
    ]


def drop_part(connection: Connection, batch_id: str, first: int, count: int) -> None:
    connection.execute(
        delete(inputs).where(inputs.c.batch_id == batch_id, inputs.c.number.between(first, first + count - 1))
    )
