"""The `--out` folder. A file in it is replaced only if the same job wrote it and nobody has changed it since."""

import hashlib
import os
import secrets
from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import ValidationError

from backtrail.errors import InputError
from backtrail.records.base import Record
from backtrail.records.batch import EXPORT_FILES
from backtrail.text.rows import file_digest

_RECEIPT = ".backtrail.json"


class _Receipt(Record):
    jobs: dict[str, dict[str, str]] = {}
    """For each file, the job that wrote it."""
    digests: dict[str, list[str]] = {}
    """For each file, the contents that are ours: two, while it is being replaced."""


class OutputFolder:
    def __init__(self, path: Path, job: dict[str, str], names: Collection[str] = tuple(EXPORT_FILES.values())) -> None:
        """`job` holds what makes this a different job from another that wrote here."""
        self._path = path
        self._job = job
        self._names = names

    def check(self) -> None:
        """Refuse now, before any model time is spent, what could not be written at the end."""
        existing = next(folder for folder in (self._path, *self._path.absolute().parents) if folder.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"{existing}: not a folder that can be written to")
        receipt = self._receipt()
        for name in self._names:
            self._our_digest(name, receipt)

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        """The file appears whole or not at all."""
        self._path.mkdir(parents=True, exist_ok=True)
        partial, written = self._stage(chunks)
        try:
            receipt = self._receipt()
            digests = {**receipt.digests, name: [*self._our_digest(name, receipt), written]}
            staged, _ = self._stage(
                [_Receipt(jobs={**receipt.jobs, name: self._job}, digests=digests).model_dump_json().encode()]
            )
            staged.replace(self._path / _RECEIPT)
            partial.replace(self._path / name)
        finally:
            partial.unlink(missing_ok=True)

    def _stage(self, chunks: Iterable[bytes]) -> tuple[Path, str]:
        partial, content = self._path / f".partial-{secrets.token_hex(8)}", hashlib.sha256()
        try:
            with partial.open("xb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    content.update(chunk)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        return partial, content.hexdigest()

    def _receipt(self) -> _Receipt:
        try:
            return _Receipt.model_validate_json((self._path / _RECEIPT).read_bytes())
        except FileNotFoundError:
            return _Receipt()
        except ValidationError:
            raise InputError(f"{self._path / _RECEIPT} is not ours; move it, or choose another --out") from None

    def _our_digest(self, name: str, receipt: _Receipt) -> list[str]:
        """The digest of the file that stands there, if there is one. Raises if it may not be replaced."""
        path = self._path / name
        if not os.path.lexists(path):
            return []
        found = file_digest(path) if path.is_file() and not path.is_symlink() else ""
        if found not in receipt.digests.get(name, []):
            raise InputError(
                f"{path} was not written by this run, or has been edited; move it, or choose another --out"
            )
        if changed := [key for key, value in self._job.items() if receipt.jobs.get(name, {}).get(key) != value]:
            raise InputError(f"{self._path} holds the results of a run with another {changed[0]}; choose another --out")
        return [found]
