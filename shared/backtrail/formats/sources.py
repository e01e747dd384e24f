"""From files, folders and archives to raw records and documents, one at a time."""

import os
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from backtrail.errors import InputError
from backtrail.formats import sheets, tex
from backtrail.formats.archives import Unpacker
from backtrail.records.artifact import BadRecord
from backtrail.records.base import digest
from backtrail.text.files import files_in, is_main_tex
from backtrail.text.rows import Place, Raw, file_digest, split_records

MAX_FILE_BYTES = 512 * 2**20
_MAX_NESTING = 4
_SUFFIXES = {
    "json": "json jsonl ndjson",
    "csv": "csv tsv tab",
    "xlsx": "xlsx xlsm",
    "parquet": "parquet",
    "zip": "zip",
    "tar": "tar",
    "gzip": "gz tgz",
    "pdf": "pdf",
    "docx": "docx",
    "html": "html htm xhtml",
    "xml": "xml nxml jats tei",
    "markdown": "md markdown",
    "text": "txt text sgml nc",
    "latex": "tex ltx",
    "old": "doc rtf odt xls wps",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_OF_A_PROJECT = ("bib", "bbl")
_NEVER_IN_A_PROJECT = ("docx", "gzip", "tar", "zip")
_ASIDE = re.compile(r"(?:readme|licen[cs]e|00readme)\b", re.IGNORECASE)
_UNREADABLE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError, RuntimeError, NotImplementedError)


@dataclass(frozen=True)
class Entry:
    name: str
    """What the user calls it."""
    content: Path | IO[bytes]
    id: str
    """The id of a document that has none of its own."""
    found: bool = False
    """In a folder or an archive, where a file of an unknown kind is passed over."""
    kind: str | None = None
    """Where that is known already."""

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        if isinstance(self.content, Path):
            with self.content.open("rb") as file:
                yield file
        else:
            self.content.seek(0)
            yield self.content

    def whole(self) -> bytes:
        with self.opened() as file:
            if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
                raise ValueError(f"a file of this kind may have {MAX_FILE_BYTES >> 20} MiB")
            file.seek(0)
            return file.read()


@dataclass(frozen=True)
class _Metered(Entry):
    told: Callable[[Entry, IO[bytes]], None] = field(default=lambda *_: None, compare=False)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with super().opened() as file:
            self.told(self, file)
            yield file


class Meter:
    """How far `groups` have been read, by their bytes. An archive counts as read once it is unpacked."""

    def __init__(self, groups: Sequence[Sequence[Entry]]) -> None:
        self.groups = [[_Metered(**vars(entry), told=self._opened) for entry in group] for group in groups]
        self._before, self._total = dict[str, int](), 0
        for entry in (entry for group in groups for entry in group):
            self._before[entry.name] = self._total
            self._total += entry.content.stat().st_size if isinstance(entry.content, Path) else 0
        self._done = 0
        self._file: IO[bytes] | None = None

    def share(self) -> float:
        within = self._file.tell() if self._file and not self._file.closed else 0
        return min(1.0, (self._done + within) / max(self._total, 1))

    def _opened(self, entry: Entry, file: IO[bytes]) -> None:
        self._done, self._file = self._before[entry.name], file


def entries_of(paths: Sequence[Path]) -> list[list[Entry]]:
    """For each path, its files. A .tex file brings along those of its folder that it could name."""
    groups = []
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path}: {'not a file or folder' if path.exists() else 'no such file'}")
        root = path if path.is_dir() else path.parent
        own = f"{root.resolve().name}/" if path.suffix.lower() == ".tex" else ""
        files = [(file, file.relative_to(root).as_posix()) for file in files_in(path)]
        groups.append(
            [Entry(_printable(str(file)), file, _printable(own + name), file != path) for file, name in files]
        )
    return groups


def content_digest(groups: Sequence[Sequence[Entry]]) -> str:
    """A lone file of records is known by its content and kind alone, and any other by its name too."""
    entries = [entry for group in groups for entry in group]
    lone = len(entries) == 1 and _suffix(entries[0].name.removesuffix(".gz")) in _SUFFIXES["json"].split()
    return digest([(not lone and e.id, file_digest(e.content)) for e in entries if isinstance(e.content, Path)])


def read_sources(groups: Sequence[Sequence[Entry]]) -> Iterator[Raw | BadRecord]:
    for group in groups:
        yield from _group(group, None, 0)


def _group(entries: Sequence[Entry], unpacker: Unpacker | None, depth: int) -> Iterator[Raw | BadRecord]:
    """What lies in the folder of a main .tex file is part of that paper."""
    by_name = {entry.name: entry for entry in entries}
    latex = [entry for entry in entries if _KINDS.get(_suffix(entry.name)) == "latex"]
    chosen = [entry for entry in latex if not entry.found]
    mains = [entry for entry in chosen or latex if _is_main(entry)] or chosen
    projects = tuple(posixpath.dirname(entry.name) for entry in mains)
    for entry in entries:
        kind, base = _KINDS.get(_suffix(entry.name)), posixpath.basename(entry.name)
        in_project = any(entry.name.startswith(f"{folder}/") or not folder for folder in projects)
        if entry in mains:
            yield _project(entry, by_name)
        elif (in_project and kind == "latex") or _suffix(entry.name) in _OF_A_PROJECT:
            continue
        elif not entry.found or not (_ASIDE.match(base) or (in_project and kind not in _NEVER_IN_A_PROJECT)):
            try:
                yield from _file(entry, unpacker, depth)
            except ValueError as error:
                yield Place(entry.name, 0).bad(str(error))
            except _UNREADABLE as error:
                yield Place(entry.name, 0).bad(f"cannot be read: {getattr(error, 'strerror', None) or error}")


def _file(entry: Entry, unpacker: Unpacker | None, depth: int) -> Iterator[Raw | BadRecord]:
    name = entry.name
    with entry.opened() as file:
        head, size = file.read(4096), file.seek(0, os.SEEK_END)
        file.seek(0)
        kind = entry.kind or _kind(entry.id, head, entry.found)
        if kind == "json" and head.startswith(b"\x1f\x8b") and _packs_tar(head):
            # Search-R1's Wikipedia is a tar file under the name of its one member.
            entry, kind = replace(entry, id=f"{entry.id}.tgz"), "gzip"
        if kind == "json":
            yield from split_records(file, name, zipped=head.startswith(b"\x1f\x8b"))
        elif kind == "parquet":
            yield from sheets.parquet_records(file, name)
        elif kind == "csv":
            yield from sheets.csv_records(file, name)
        elif kind == "xlsx":
            yield from sheets.xlsx_records(entry.whole(), name)
        elif kind in ("gzip", "zip", "tar"):
            if depth == _MAX_NESTING:
                raise ValueError("archives are nested too deep")
            with TemporaryDirectory() as folder:
                unpacker = Unpacker.for_size(Path(folder), size) if unpacker is None else unpacker
                outer, unpacker.folder = unpacker.folder, Path(folder)
                yield from _group(_unpacked(entry, file, kind, unpacker), unpacker, depth + 1)
                unpacker.folder = outer
        elif kind == "latex":
            yield _project(entry, {name: entry})
        elif kind == "old":
            raise ValueError("save it as DOCX, XLSX or PDF first")
        elif kind:
            yield Raw(Place(name, 0), entry.whole(), kind, entry.id)


def _unpacked(entry: Entry, file: IO[bytes], kind: str, unpacker: Unpacker) -> list[Entry]:
    if kind == "gzip":
        own = re.sub(r"(?i)\.gz$", "", re.sub(r"(?i)\.tgz$", ".tar", entry.id))
        return [Entry(entry.name, unpacker.gunzipped(file), own)]
    members = sorted((_printable(name), path) for name, path in unpacker.members(file, kind))
    shown = [(name, path) for name, path in members if not re.search(r"(?:^|/)(?:\.|~\$|__MACOSX)", name)]
    own = re.sub(r"(?i)\.(?:tar|zip)$", "", entry.id)
    return [Entry(f"{entry.name}/{name}", path, f"{own}/{name}", True) for name, path in shown]


def _kind(name: str, head: bytes, found: bool) -> str | None:
    """By its first bytes where they tell, since a download's name often does not."""
    by_name = _KINDS.get(_suffix(name))
    if head.startswith(b"\x1f\x8b") and not (found and by_name is None and _suffix(name).isalpha()):
        return "json" if _KINDS.get(_suffix(re.sub(r"(?i)\.gz$", "", name))) == "json" else "gzip"
    if head.startswith(b"%PDF") and (by_name or not found):
        return "pdf"
    if by_name == "text" and re.match(rb'\W{0,8}\{\s*"', head):
        return "json"
    if by_name or found:
        return by_name
    signs = {"tar": head[257:262] == b"ustar", "zip": head.startswith(b"PK"), "parquet": head.startswith(b"PAR1")}
    signs |= {"json": bool(re.match(rb"\W{0,8}[\[{]", head)), "latex": bool(re.search(rb"(?m)^(?:%|\\[a-z]+)", head))}
    return next((kind for kind, shown in signs.items() if shown), "text")


def _packs_tar(head: bytes) -> bool:
    return zlib.decompressobj(wbits=31).decompress(head, 512)[257:262] == b"ustar"


def _is_main(entry: Entry) -> bool:
    try:
        return is_main_tex(entry.whole())
    except (OSError, ValueError):
        return True


def _project(main: Entry, by_name: dict[str, Entry]) -> Raw | BadRecord:
    folder, base = posixpath.split(main.name)
    place = Place(main.name, 0)

    def read(name: str) -> bytes | None:
        entry = by_name.get(posixpath.join(folder, name))
        return entry.whole() if entry else None

    try:
        return Raw(place, tex.gather(base, read).model_dump_json().encode(), "latex", main.id)
    except (OSError, ValueError) as error:
        return place.bad(str(error))


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1][1:].lower()


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode().replace("\x00", "?")
