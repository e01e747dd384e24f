"""Reading files of records: JSON Lines or a JSON array, gzipped or not."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from backtrail.errors import InputError, first_cause
from backtrail.records.artifact import BadRecord

MAX_RECORD_CHARACTERS = 16_000_000
MAX_ARRAY_BYTES = 256 * 2**20
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f]")


class Row(BaseModel):
    """A record as people write it: keys in any case and spacing, blanks for missing values, extra keys."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: object) -> object:
        if not isinstance(data, dict):
            raise ValueError("expected a JSON object")
        tidied = {}
        for key, value in data.items():
            value = _CONTROLS.sub("", value).strip() if isinstance(value, str) else value
            if value is not None and value != "":
                tidied["_".join(key.lower().replace("-", " ").split())] = value
        return tidied


RowT = TypeVar("RowT", bound=Row)


@dataclass(frozen=True)
class Place:
    """Where a record stands: its line, or its position in a JSON array."""

    file: str
    line: int

    def bad(self, cause: str) -> BadRecord:
        return BadRecord(file=self.file, line=self.line, cause=cause)


def file_digest(path: Path) -> str:
    with _open(path, unzip=False) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_rows(path: Path, shape: type[RowT]) -> Iterator[tuple[Place, RowT] | BadRecord]:
    """Every record of the file, or the reason why it could not be read."""
    place = Place(str(path), 0)
    with _open(path, unzip=path.suffix.lower() == ".gz") as file:
        try:
            for line, value in _array(file) or _lines(file):
                place = Place(str(path), line)
                if isinstance(value, ValueError):
                    yield place.bad(str(value))
                    continue
                try:
                    yield place, shape.model_validate(value)
                except ValidationError as error:
                    yield place.bad(first_cause(error))
        except (OSError, EOFError, zlib.error) as error:
            yield Place(str(path), place.line + 1).bad(f"the rest of the file is unreadable: {error}")


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")


def _open(path: Path, unzip: bool) -> io.BufferedReader | gzip.GzipFile:
    require_file(path)
    try:
        return gzip.open(path) if unzip else path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _array(file: io.BufferedReader | gzip.GzipFile) -> list[tuple[int, object]] | None:
    """The records of a file that is one JSON value, or None for JSON Lines."""
    head = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    file.seek(0)
    if not re.match(rb"\[|\{[ \t\r]*\n", head):
        return None
    content = file.read(MAX_ARRAY_BYTES + 1)
    file.seek(0)
    if len(content) > MAX_ARRAY_BYTES:
        return [(1, ValueError(f"a JSON array may hold {MAX_ARRAY_BYTES >> 20} MiB; use JSON Lines"))]
    try:
        value = orjson.loads(content.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        # The first line of JSON Lines may itself be the bad record.
        is_lines = re.search(rb'(?m)^\{".*\}\s*$', content)
        return None if is_lines else [(error.lineno, ValueError(f"not valid JSON: {error.msg}"))]
    return list(enumerate(value if isinstance(value, list) else [value], 1))


def _lines(file: io.BufferedReader | gzip.GzipFile) -> Iterator[tuple[int, object]]:
    # Bytes that are not UTF-8 come through as surrogates, which fail their own line and no other.
    with io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_RECORD_CHARACTERS:
                while line and not line.endswith("\n"):
                    line = text.readline(MAX_RECORD_CHARACTERS)
                yield number, ValueError(f"a record may hold {MAX_RECORD_CHARACTERS:,} characters")
            elif line := line.lstrip("\ufeff").strip():
                try:
                    yield number, orjson.loads(line)
                except orjson.JSONDecodeError as error:
                    yield number, ValueError(f"not valid JSON in UTF-8: {error.msg} at column {error.colno}")
