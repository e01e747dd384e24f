"""Taking in training jobs, and telling how they stand. A job's inputs and run lie in a folder of its own."""

import asyncio
import re
import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from sqlalchemy import Connection

from backtrail.errors import InputError
from backtrail.jobs import presence
from backtrail.records.base import digest
from backtrail.records.training import TrainingJob
from backtrail.store import training
from backtrail.store.batch import Batch
from backtrail.store.database import Database
from backtrail.web.uploads import Upload
from backtrail_trainer.job_files import JobFiles
from backtrail_trainer.jobs import TRAINING

_UNSAFE = re.compile(r"[^\w.-]", re.ASCII)


@dataclass(frozen=True)
class Desk:
    database: Database
    home: Path
    students: Sequence[str]

    def files(self, job_id: str) -> JobFiles:
        return JobFiles(self.home, job_id)

    def check_student(self, model: str) -> None:
        if model not in self.students:
            raise InputError(f"model: not among the server's `students`, which are: {', '.join(self.students)}")

    async def check_batches(self, batch_ids: Sequence[str]) -> None:
        await self.database.read(lambda c: [Batch(self.database, batch_id).row(c) for batch_id in batch_ids])

    async def submit(
        self, kind: str, request: Mapping[str, Any], upload: Upload[Any], roles: Sequence[str], key: str | None
    ) -> TrainingJob:
        """A file whose field is none of the `roles` has the first."""
        files = self.files(digest("training", key)[:16] if key else secrets.token_hex(8))
        await asyncio.to_thread(_save, upload, roles, files.path)
        stored, sent = (
            orjson.dumps(request).decode(),
            digest(kind, upload.fields, await asyncio.to_thread(upload.digest)),
        )
        await self.database.write(partial(training.add, job_id=files.id, kind=kind, request=stored, digest=sent))
        return await self.find(files.id)

    async def find(self, job_id: str) -> TrainingJob:
        return await self.database.read(lambda connection: self.told(connection, training.find(connection, job_id)))

    def told(self, connection: Connection, job: TrainingJob) -> TrainingJob:
        run = self.files(job.id).run
        point, latest = run.last_point(), run.latest()
        return job.model_copy(
            update={
                "step": point.get("step", 0),
                "steps": point.get("steps"),
                "checkpoint": latest and latest[1],
                "model": str(run.model.relative_to(self.home)) if latest and latest[0] == run.model else None,
                "problem": presence.hold_up(connection, [TRAINING]) if job.state == "queued" else None,
            }
        )


def _save(upload: Upload[Any], roles: Sequence[str], folder: Path) -> None:
    """A request that is sent again finds its files there, and leaves them alone."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "inputs").exists():
        return
    with TemporaryDirectory(dir=folder) as outer:
        (staged := Path(outer, "inputs")).mkdir()
        for number, (entry, name) in enumerate(zip(upload.files, upload.fields, strict=True)):
            (own := staged / f"{name if name in roles else roles[0]}-{number:05}").mkdir()
            with entry.opened() as content, (own / f"_{_UNSAFE.sub('_', entry.id)[-100:]}").open("wb") as copy:
                shutil.copyfileobj(content, copy)
        if not (folder / "inputs").exists():
            staged.rename(folder / "inputs")
