"""Unpacking, within a budget. Members go to numbered files, so a name in an archive is never used as a path."""

import gzip
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

MAX_MEMBERS = 200_000
MAX_GROWTH = 200
"""Text packs to about a tenth. What grows by far more was made to fill a disk."""
_ALWAYS_ALLOWED_BYTES = 64 * 2**20
_MAX_BYTES = 16 * 2**30


@dataclass
class Unpacker:
    """One for a file and for the archives inside it."""

    folder: Path
    left: int
    count: int = 0

    @classmethod
    def for_size(cls, folder: Path, size: int) -> "Unpacker":
        return cls(folder, min(_MAX_BYTES, max(_ALWAYS_ALLOWED_BYTES, MAX_GROWTH * size)))

    def gunzipped(self, file: IO[bytes]) -> Path:
        with gzip.GzipFile(fileobj=file, mode="rb") as content:
            return self._saved(content)  # type: ignore[arg-type]

    def members(self, file: IO[bytes], kind: str) -> Iterator[tuple[str, Path]]:
        """Regular files only: links and devices are passed over."""
        if kind == "zip":
            with zipfile.ZipFile(file) as package:
                for part in package.infolist():
                    if not part.is_dir() and not stat.S_ISLNK(part.external_attr >> 16):
                        with package.open(part) as content:
                            yield _inside(part.filename), self._saved(content)
            return
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                self._spend(0)
                if member.isreg() and (data := archive.extractfile(member)):
                    yield _inside(member.name), self._saved(data)

    def _saved(self, content: IO[bytes]) -> Path:
        self.count += 1
        self._spend(0)
        with (path := self.folder / str(self.count)).open("wb") as file:
            while block := content.read(2**20):
                self._spend(len(block))
                file.write(block)
        return path

    def _spend(self, size: int) -> None:
        self.left -= size + 512
        if self.left < 0 or self.count > MAX_MEMBERS:
            raise ValueError(
                f"unpacks to over {MAX_GROWTH} times its size, {_MAX_BYTES >> 30} GiB or {MAX_MEMBERS:,} files"
            )


def _inside(name: str) -> str:
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")
