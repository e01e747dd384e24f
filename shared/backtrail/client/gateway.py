"""The gateway's client: batches, trajectories and corpora. It needs only the base install."""

import json
import os
import secrets
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Self
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from backtrail.client.service import Address, ReplyT, pauses
from backtrail.errors import ServiceError
from backtrail.records.artifact import BadRecord
from backtrail.records.batch import BatchStatus, Corpus, ExportFormat, Page, StoredTrajectory
from backtrail.records.options import Options
from backtrail.records.trajectory import Status
from backtrail.text.files import files_in
from backtrail.text.rows import open_file

Record = Mapping[str, Any]
_TIMEOUT = httpx.Timeout(3600, connect=10)


class Gateway:
    """Every request is safe to repeat, so a server that restarts is waited for, for up to `retry_seconds`."""

    def __init__(self, url: str | None = None, api_key: str | None = None, *, retry_seconds: float = 60.0) -> None:
        """`url` and `api_key` default to `BACKTRAIL_URL` and `BACKTRAIL_API_KEY`."""
        self._address = address = Address.of("gateway", url or os.environ.get("BACKTRAIL_URL"), api_key)
        self._http = httpx.Client(
            base_url=str(address.url / "v1"), headers=address.headers, timeout=_TIMEOUT, trust_env=False
        )
        self.retry_seconds = retry_seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self,
        domain: str | None = None,
        artifacts: Iterable[Record] = (),
        *,
        files: Sequence[str | Path] = (),
        corpus: str | None = None,
        options: Options | Record | None = None,
        limit: int | None = None,
        idempotency_key: str | None = None,
    ) -> BatchStatus:
        """A batch of records, of files and folders, or of both."""
        chosen = options.model_dump(exclude_unset=True) if isinstance(options, Options) else options
        form = {"domain": domain, "corpus": corpus, "limit": limit, "options": chosen and json.dumps(chosen)}
        headers = {"Idempotency-Key": quote(idempotency_key or secrets.token_hex(16))}
        with _uploading(form, "artifacts", artifacts, files) as body:
            return self._reply(BatchStatus, "POST", "batches", headers=headers, **body)

    def status(self, batch_id: str) -> BatchStatus:
        return self._reply(BatchStatus, "GET", _path("batches", batch_id))

    def batches(self) -> Iterator[BatchStatus]:
        """The newest first."""
        return self._items(Page[BatchStatus], "batches")

    def events(self, batch_id: str) -> Iterator[BatchStatus]:
        """The status at each change, until the batch is no longer running."""
        waits = pauses(self.retry_seconds)
        while True:
            try:
                with closing(self._send("GET", _path("batches", batch_id, "events"))) as response:
                    # Split as bytes: as text, a line would also end at characters that JSON leaves unescaped.
                    for line in _lines(response.iter_bytes()):
                        if line.startswith(b"data:"):
                            yield (status := BatchStatus.model_validate_json(line.removeprefix(b"data:")))
                            if status.state != "running":
                                return
                            waits = pauses(self.retry_seconds)
                problem: Exception = EOFError()
            except (httpx.HTTPError, ValidationError) as error:
                problem = error
            if (pause := next(waits, None)) is None:
                raise self._address.silence(problem)
            time.sleep(pause)

    def wait(self, batch_id: str, on_change: Callable[[BatchStatus], object] = bool) -> BatchStatus:
        for status in self.events(batch_id):
            on_change(status)
        return status

    def cancel(self, batch_id: str) -> BatchStatus:
        return self._reply(BatchStatus, "POST", _path("batches", batch_id, "cancel"))

    def retry(self, batch_id: str) -> BatchStatus:
        """Go on with what was cancelled, and try again what failed."""
        return self._reply(BatchStatus, "POST", _path("batches", batch_id, "retry"))

    def delete(self, batch_id: str) -> None:
        self._send("DELETE", _path("batches", batch_id)).close()

    def bad_records(self, batch_id: str) -> Iterator[BadRecord]:
        return self._items(Page[BadRecord], _path("batches", batch_id, "bad-records"))

    def export(
        self, batch_id: str, form: ExportFormat = "trajectories", status: Status | None = None
    ) -> Iterator[bytes]:
        """The file's bytes as they come. Raises if they stop short."""
        query = {"format": form, **({"status": status} if status else {})}
        try:
            with closing(self._send("GET", _path("batches", batch_id, "export"), params=query)) as response:
                yield from response.iter_bytes()
        except httpx.HTTPError as error:
            raise self._address.silence(error) from error

    def trajectories(
        self,
        batch_id: str | None = None,
        *,
        status: Status | None = None,
        domain: str | None = None,
        artifact_id: str | None = None,
        reason: str | None = None,
        min_score: float | None = None,
    ) -> Iterator[StoredTrajectory]:
        path = _path("batches", batch_id, "trajectories") if batch_id else "trajectories"
        filters = {"domain": domain, "artifact_id": artifact_id, "reason": reason, "min_score": min_score}
        return self._items(Page[StoredTrajectory], path, status=status, **filters)

    def trajectory(self, trajectory_id: str) -> StoredTrajectory:
        return self._reply(StoredTrajectory, "GET", _path("trajectories", trajectory_id))

    def delete_trajectory(self, trajectory_id: str) -> None:
        self._send("DELETE", _path("trajectories", trajectory_id)).close()

    def add_corpus(
        self, name: str, documents: Iterable[Record] = (), *, files: Sequence[str | Path] = (), replace: bool = False
    ) -> Corpus:
        with _uploading({"name": name, "replace": replace}, "documents", documents, files) as body:
            return self._reply(Corpus, "POST", "corpora", **body)

    def corpus(self, name: str) -> Corpus:
        return self._reply(Corpus, "GET", _path("corpora", name))

    def corpora(self) -> Iterator[Corpus]:
        return self._items(Page[Corpus], "corpora")

    def delete_corpus(self, name: str) -> None:
        self._send("DELETE", _path("corpora", name)).close()

    def _items(self, shape: type[Page[ReplyT]], path: str, **filters: object) -> Iterator[ReplyT]:
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self._reply(shape, "GET", path, params=query)
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def _reply(self, shape: type[ReplyT], method: str, path: str, **request: Any) -> ReplyT:
        try:
            return shape.model_validate_json(self._send(method, path, stream=False, **request).content)
        except ValidationError as error:
            raise self._address.silence(error) from error

    def _send(self, method: str, path: str, stream: bool = True, **request: Any) -> httpx.Response:
        waits = pauses(self.retry_seconds)
        while True:
            try:
                response = self._http.send(self._http.build_request(method, path, **request), stream=stream)
                if response.is_success:
                    return response
                problem = self._address.failure(response.status_code, response.read())
            except httpx.HTTPError as error:
                problem = self._address.silence(error)
            if not isinstance(problem, ServiceError) or (pause := next(waits, None)) is None:
                raise problem
            time.sleep(pause)


def _path(*parts: str) -> str:
    return "/".join(quote(part, safe="").replace(".", "%2E") or "%20" for part in parts)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole


@contextmanager
def _uploading(
    form: Mapping[str, object], name: str, records: Iterable[Record], paths: Sequence[str | Path]
) -> Iterator[dict[str, Any]]:
    """Records go through a file, so that any number can be sent, and sent again."""
    with ExitStack() as stack:
        written = stack.enter_context(TemporaryFile())
        written.writelines(f"{json.dumps(record, default=str)}\n".encode() for record in records)
        written.flush()
        files: list[tuple[str, Any]] = [(name, written)] if written.tell() or not paths else []
        files += [_packed(Path(path), stack) for path in paths]
        data = {key: value for key, value in form.items() if value}
        yield {"data": data, "files": [("files", file) for file in files]}


def _packed(path: Path, stack: ExitStack) -> tuple[str, IO[bytes]]:
    """A folder, or a .tex file with its parts, goes as one archive."""
    if not (path.is_dir() or (path.suffix.lower() == ".tex" and path.is_file())):
        return path.name, stack.enter_context(open_file(path))
    root, packed = path if path.is_dir() else path.parent, stack.enter_context(TemporaryFile())  # noqa: SIM115
    with zipfile.ZipFile(packed, "w") as archive:
        for file in files_in(path):
            # With no times in it, the same folder is the same request.
            with (
                file.open("rb") as content,
                archive.open(zipfile.ZipInfo(file.relative_to(root).as_posix()), "w", force_zip64=True) as member,
            ):
                shutil.copyfileobj(content, member)
    packed.flush()
    return f"{root.resolve().name}.zip", packed
