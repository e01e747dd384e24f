"""From an upload to an open batch. The batch appears whole or not at all."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from backtrail.domains.domain import find_domain, read_records
from backtrail.errors import ConflictError, InputError, StoreError
from backtrail.jobs.admission import EVERY_CANDIDATE, add_jobs, admit, current_turn
from backtrail.jobs.job import Stage
from backtrail.records.artifact import BadRecord
from backtrail.records.base import Record, digest
from backtrail.records.batch import MAX_BATCH_RECORDS, MAX_UPLOAD_BYTES, Prices
from backtrail.records.options import Options, Plan
from backtrail.store import inputs
from backtrail.store.batch import Batch, State
from backtrail.store.database import Database
from backtrail.store.deletion import delete_batch
from backtrail.store.tables import batches
from backtrail.text.rows import Item, Raw, split_records
from backtrail.web.uploads import Upload


class BatchForm(Record):
    domain: str = Field(max_length=64)
    corpus: str | None = Field(None, max_length=200, description="By default, the server's.")
    limit: int | None = Field(None, ge=1, le=MAX_BATCH_RECORDS, description="Take only the first records.")
    options: Options = Field(Options(), description="What is left out is as in the server's settings.")


@dataclass(frozen=True)
class Submissions:
    database: Database
    corpus_version: Callable[[str | None], str]
    defaults: Options
    prices: Prices | None

    def submit(self, upload: Upload[BatchForm], idempotency_key: str | None) -> Batch:
        """The first part is read now, so a wrong file is refused at once. Workers read the rest."""
        request = {"request_key": digest(idempotency_key), "request_digest": upload.digest()} if idempotency_key else {}
        if earlier := self._earlier(request):
            return earlier
        plan = self._plan(upload.form)
        records = chain.from_iterable(split_records(file, name) for name, file in upload.files)
        parts = inputs.parts(_bounded(islice(records, upload.form.limit)))
        head, second = read_records(plan.domain, next(parts, [])), list(islice(parts, 1))
        if not second and all(isinstance(item, BadRecord) for item in head):
            raise InputError(f"no readable artifact: {head[0] if head else 'the upload is empty'}")

        batch = Batch(self.database, secrets.token_hex(8))
        try:
            self.database.write_now(partial(batch.create, plan=plan, origin="api", prices=self.prices))
            unread = 0
            for part in chain(second, parts):
                self.database.write_now(partial(_store, batch=batch, first=unread, part=part))
                unread += len(part)
            self.database.write_now(partial(_open, batch=batch, head=head, request=request))
        except (InputError, IntegrityError) as error:
            with suppress(StoreError):
                delete_batch(batch)
            # The same request, sent twice at once.
            if isinstance(error, IntegrityError) and (earlier := self._earlier(request)):
                return earlier
            raise
        return batch

    def _earlier(self, request: dict[str, str]) -> Batch | None:
        if not request:
            return None
        query = select(batches.c.id, batches.c.request_digest).where(batches.c.request_key == request["request_key"])
        row = self.database.read_now(lambda connection: connection.execute(query).first())
        if row and row.request_digest != request["request_digest"]:
            raise ConflictError(f"this Idempotency-Key made batch {row.id}, from a different request")
        return Batch(self.database, row.id) if row else None

    def _plan(self, form: BatchForm) -> Plan:
        domain, options = find_domain(form.domain), self.defaults.model_dump()
        _override(options, form.options.model_dump(exclude_unset=True))
        if options["verification"]["threshold"] is None:
            options["verification"]["threshold"] = domain.threshold
        return Plan(domain=domain.name, corpus=self.corpus_version(form.corpus), **options)


def _override(values: dict[str, Any], chosen: dict[str, Any]) -> None:
    for name, value in chosen.items():
        if isinstance(value, dict):
            _override(values[name], value)
        else:
            values[name] = value


def _bounded(raws: Iterable[Raw | BadRecord]) -> Iterator[Raw | BadRecord]:
    held = 0
    for count, raw in enumerate(raws, 1):
        held += inputs.size(raw)
        if count > MAX_BATCH_RECORDS or held > MAX_UPLOAD_BYTES:
            raise InputError(
                f"a batch may hold {MAX_BATCH_RECORDS:,} records and {MAX_UPLOAD_BYTES >> 30} GiB; split it"
            )
        yield raw


def _store(connection: Connection, batch: Batch, first: int, part: Sequence[Raw | BadRecord]) -> None:
    inputs.store_part(connection, batch.id, first, part)
    batch.change(connection, {}, unread=first + len(part))


def _open(connection: Connection, batch: Batch, head: Sequence[Item], request: dict[str, str]) -> None:
    row = batch.lock(connection)
    if row and row.state == State.RECEIVING:
        batch.change(connection, {}, state=State.OPEN, first_turn=current_turn(connection), **request)
        row = batch.row(connection)
        admit(connection, batch, row, head, batch.id)
        if row.unread:
            add_jobs(connection, row, Stage.READ, [(0, EVERY_CANDIDATE)])
