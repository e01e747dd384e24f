"""Building an index. It is named by its content and settings, and its folder appears only once it is whole."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from backtrail.errors import InputError
from backtrail.formats.sources import Entry, Meter, content_digest, read_sources
from backtrail.records.artifact import BadRecord
from backtrail.records.base import Record, digest
from backtrail.records.document import Document
from backtrail.records.options import ReadingSettings
from backtrail.records.tools import SearchSettings
from backtrail_tools.corpus import corpus_files, read_corpus
from backtrail_tools.entries import fill
from backtrail_tools.index import Index
from backtrail_tools.schema import FORMAT, MANIFEST, Manifest

Files = Sequence[Sequence[Entry]]
Progress = Callable[[str, int, float], object]
"""Told the stage, how many items it has done, and what share of them that is."""


class Recipe(Record):
    reading: ReadingSettings = ReadingSettings()
    search: SearchSettings = SearchSettings()

    def content(self, corpus: Files) -> str:
        return digest(FORMAT, content_digest(corpus_files(corpus)), self.reading.columns, self.reading.anonymize)

    def version(self, content: str) -> str:
        return digest(content, self.search.in_force())[:16]


def index_of(corpus: Files, indexes: Path, recipe: Recipe, progress: Progress | None = None) -> Index:
    """Open the index of these files' content, building it first if there is none."""
    content, reading, search = recipe.content(corpus), recipe.reading, recipe.search.in_force()
    if not (folder := indexes / recipe.version(content)).exists():
        indexes.mkdir(parents=True, exist_ok=True)
        _sweep(indexes)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                building = folder.with_suffix(".building")
                try:
                    _build(corpus_files(corpus), content, building, reading, search, progress or (lambda *_: None))
                    building.rename(folder)
                finally:
                    shutil.rmtree(building, ignore_errors=True)
    return Index.at(folder)


def _build(
    corpus: Files, content: str, folder: Path, reading: ReadingSettings, search: SearchSettings, progress: Progress
) -> None:
    if search.mode != "bm25" or search.rerank:
        from backtrail_tools import neural, vectors

        # A wrong name is found before the long part begins.
        neural.load_all(search)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    manifest, has_vectors = _borrow(content, search, folder)
    if manifest is None:
        meter = Meter(corpus)
        items = _counted(read_corpus(read_sources(meter.groups), reading), meter, progress)
        manifest = fill(folder, items)
    if not manifest.documents:
        cause = manifest.bad_records[0] if manifest.bad_records else "it is empty"
        raise InputError(f"no document in the corpus: {cause}")
    manifest = manifest.model_copy(update={"content": content, "search": search})
    (folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    if search.mode != "bm25" and not has_vectors:
        vectors.build(Index.at(folder), progress)
    for file in folder.iterdir():
        with file.open("rb") as written:
            os.fsync(written.fileno())


def _borrow(content: str, search: SearchSettings, folder: Path) -> tuple[Manifest | None, bool]:
    """Link the files of a version with the same content, and its vectors if they are this encoder's."""
    versions = (path.parent for path in folder.parent.glob(f"{'[0-9a-f]' * 16}/{MANIFEST}"))
    alike = [(found, path) for path in versions if (found := Manifest.in_folder(path)).content == content]

    def fits(other: SearchSettings) -> bool:
        return "bm25" not in (search.mode, other.mode) and other.encoder == search.encoder

    if not alike:
        return None, False
    manifest, source = max(alike, key=lambda pair: fits(pair[0].search))
    for file in source.glob("[!.]*"):
        if file.name != MANIFEST and (fits(manifest.search) or not file.name.startswith("vectors.")):
            try:
                (folder / file.name).hardlink_to(file)
            except OSError:
                shutil.copyfile(file, folder / file.name)
    return manifest, fits(manifest.search)


def _counted(items: Iterable[Document | BadRecord], meter: Meter, progress: Progress) -> Iterator[Document | BadRecord]:
    count = 0
    for count, item in enumerate(items, 1):
        if not count % 200:
            progress("reading", count, meter.share())
        yield item
    progress("finishing", count, 1.0)


def _sweep(indexes: Path) -> None:
    """Remove what builds that died left behind."""
    for building in indexes.glob("*.building"):
        with suppress(Timeout), FileLock(building.with_suffix(".lock"), timeout=0):
            shutil.rmtree(building, ignore_errors=True)
