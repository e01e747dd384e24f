"""The client of datasets and training jobs. It needs only the base install."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from backtrail.client.connection import Connection, Record, once, path_of, uploading
from backtrail.records.batch import Page
from backtrail.records.datasets import CHAT, DatasetFormat, NamedDataset, Split
from backtrail.records.training import TrainingJob

Paths = Sequence[str | Path]
_JOBS = "training-jobs"
_POLL_SECONDS = 0.5


class Training(Connection):
    def build_dataset(
        self,
        model: str,
        batches: Sequence[str] = (),
        *,
        chat: Paths = (),
        public: Paths = (),
        exclude: Paths = (),
        idempotency_key: str | None = None,
        **options: object,
    ) -> TrainingJob:
        """`options` are `name`, and the keys of the settings' `[dataset]`."""
        request = {"model": model, "batches": list(batches), **options}
        return self._start("datasets", request, CHAT, (), idempotency_key, chat=chat, public=public, exclude=exclude)

    def sft(
        self, dataset: str, *, parent: str | None = None, idempotency_key: str | None = None, **recipe: object
    ) -> TrainingJob:
        request = {"algorithm": "sft", "dataset": dataset, "parent": parent, "sft": recipe}
        return self._reply(TrainingJob, "POST", _JOBS, headers=once(idempotency_key), json=request)

    def grpo(
        self,
        questions: Iterable[Record] = (),
        *,
        files: Paths = (),
        validation: Paths = (),
        batches: Sequence[str] = (),
        corpus: str | None = None,
        parent: str | None = None,
        idempotency_key: str | None = None,
        **recipe: object,
    ) -> TrainingJob:
        request = {"algorithm": "grpo", "corpus": corpus, "parent": parent, "batches": list(batches), "grpo": recipe}
        return self._start(
            _JOBS, request, "questions", questions, idempotency_key, questions=files, validation=validation
        )

    def build_policy(
        self, groups: Iterable[Record] = (), *, files: Paths = (), idempotency_key: str | None = None, **options: object
    ) -> TrainingJob:
        """`options` are `name`, `contract`, `from_audit` and `trust_text`."""
        return self._start("teacher/builds", options, "groups", groups, idempotency_key, groups=files)

    def job(self, job_id: str) -> TrainingJob:
        return self._reply(TrainingJob, "GET", path_of(_JOBS, job_id))

    def jobs(self) -> Iterator[TrainingJob]:
        """The newest first."""
        return self._items(Page[TrainingJob], _JOBS)

    def wait(self, job_id: str) -> TrainingJob:
        """Until it is completed, failed or cancelled."""
        while (job := self.job(job_id)).state in ("queued", "running"):
            time.sleep(_POLL_SECONDS)
        return job

    def curves(self, job_id: str) -> Iterator[dict[str, float | None]]:
        return self._items(Page[dict[str, float | None]], path_of(_JOBS, job_id, "curves"))

    def log(self, job_id: str) -> str:
        whole = bytearray()
        while part := self._send("GET", path_of(_JOBS, job_id, "log"), False, params={"offset": len(whole)}).content:
            whole += part
        return whole.decode(errors="replace")

    def cancel(self, job_id: str) -> TrainingJob:
        return self._reply(TrainingJob, "POST", path_of(_JOBS, job_id, "cancel"))

    def resume(self, job_id: str) -> TrainingJob:
        return self._reply(TrainingJob, "POST", path_of(_JOBS, job_id, "resume"))

    def delete(self, job_id: str) -> None:
        self._send("DELETE", path_of(_JOBS, job_id)).close()

    def dataset(self, name: str) -> NamedDataset:
        return self._reply(NamedDataset, "GET", path_of("datasets", name))

    def datasets(self) -> Iterator[NamedDataset]:
        return self._items(Page[NamedDataset], "datasets")

    def export_dataset(self, name: str, form: DatasetFormat = "trl", split: Split = "train") -> Iterator[bytes]:
        return self._bytes(path_of("datasets", name, "export"), format=form, split=split)

    def delete_dataset(self, name: str) -> None:
        self._send("DELETE", path_of("datasets", name)).close()

    def _start(
        self, route: str, request: Record, name: str, records: Iterable[Record], key: str | None, /, **paths: Paths
    ) -> TrainingJob:
        form = {
            field: value if isinstance(value, str) else json.dumps(value)
            for field, value in request.items()
            if value is not None
        }
        with uploading(form, name, records, **paths) as body:
            return self._reply(TrainingJob, "POST", route, headers=once(key), **body)
