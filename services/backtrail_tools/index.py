"""An immutable BM25 index of one corpus, named by its content."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import tantivy
from filelock import FileLock
from tantivy import Filter, Occur, Query

from backtrail.errors import InputError
from backtrail.formats.sources import Entry, content_digest, read_sources
from backtrail.records.artifact import BadRecord
from backtrail.records.base import Record, digest
from backtrail.records.dates import first_day, last_day
from backtrail.records.document import ALIAS_MARK, Document
from backtrail.records.options import ReadingSettings
from backtrail.text.chinese import paired
from backtrail.text.words import STOP_WORDS, title_key
from backtrail_tools.corpus import read_corpus

FORMAT = 1
MAX_QUERY_TERMS = 64
_LISTED_BAD_RECORDS = 1000


class Manifest(Record):
    format: int
    documents: int
    skipped: int
    bad_records: tuple[BadRecord, ...]
    """The first of the skipped records."""


def _analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (
        Filter.remove_long(60),
        Filter.lowercase(),
        Filter.ascii_fold(),
        Filter.custom_stopword(sorted(STOP_WORDS)),
        Filter.stemmer("english"),
    ):
        builder = builder.filter(step)
    return builder.build()


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title_key", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title", tokenizer_name="words", index_option="freq")
    builder.add_text_field("content", tokenizer_name="words", index_option="freq")
    builder.add_integer_field("first_day", indexed=True, fast=True)
    builder.add_bytes_field("record", stored=True)
    return builder.build()


class Index:
    def __init__(self, index: tantivy.Index, version: str, manifest: Manifest) -> None:
        self.version = version
        self.manifest = manifest
        self._analyzer = _analyzer()
        index.config_reader("manual")
        index.reload()
        self._schema = index.schema
        self._searcher = index.searcher()
        # An episode's queries find the same documents again and again.
        self._cached = lru_cache(maxsize=4096)(self._fetch)

    @classmethod
    def at(cls, folder: Path) -> "Index":
        manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
        return cls(tantivy.Index.open(str(folder)), folder.name, manifest)

    @classmethod
    def of(cls, corpus: Sequence[Sequence[Entry]], indexes: Path, settings: ReadingSettings) -> "Index":
        """Open the index of these files' content, building it first if there is none."""
        folder = indexes / version_of(corpus, settings)
        indexes.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _build(read_corpus(read_sources(corpus), settings), folder)
        return cls.at(folder)

    @classmethod
    def in_memory(cls, documents: Iterable[Document], version: str) -> "Index":
        index = tantivy.Index(_schema())
        return cls(index, version, _fill(index, documents, heap_bytes=20_000_000))

    def ranked(self, query: str, field: str, not_after: str | None, first: int) -> Iterator[Document]:
        """Matches for the query's words, best first, fetched in growing pages for as long as they are read.

        Authors and addresses are not indexed, so they play no part in the ranking.
        """
        query_terms = list(dict.fromkeys(self._analyzer.analyze(paired(query))))[:MAX_QUERY_TERMS]
        matches = Query.boolean_query([(Occur.Should, self._term(field, term)) for term in query_terms])
        if not_after:
            later = Query.range_query(
                self._schema, "first_day", tantivy.FieldType.Integer, last_day(not_after) + 1, 10**9
            )
            matches = Query.boolean_query([(Occur.Must, matches), (Occur.MustNot, later)])
        offset, size = 0, first
        while hits := self._searcher.search(matches, size, count=False, offset=offset).hits:
            yield from (self._load(address) for _, address in hits)
            offset, size = offset + size, size * 2

    def with_all_words(self, text: str) -> list[Document]:
        """The best few documents that hold every one of the text's first words."""
        wanted = list(dict.fromkeys(self._analyzer.analyze(paired(text[:1000]))))[:MAX_QUERY_TERMS]
        query = Query.boolean_query([(Occur.Must, self._term("content", term)) for term in wanted])
        return [self._load(address) for _, address in self._searcher.search(query, 20, count=False).hits]

    def with_id(self, document_id: str) -> Document | None:
        return next(iter(self._exact("id", document_id)), None)

    def with_title(self, title: str) -> list[Document]:
        return self._exact("title_key", title if title.startswith(ALIAS_MARK) else title_key(title))

    def _exact(self, field: str, value: str) -> list[Document]:
        hits = self._searcher.search(self._term(field, value), 100, count=False).hits
        return [self._load(address) for _, address in hits]

    def _term(self, field: str, value: str) -> Query:
        return Query.term_query(self._schema, field, value, index_option="freq")

    def _load(self, address: tantivy.DocAddress) -> Document:
        return self._cached(address.segment_ord, address.doc)

    def _fetch(self, segment: int, number: int) -> Document:
        return Document.model_validate_json(self._searcher.doc(tantivy.DocAddress(segment, number))["record"][0])


def version_of(corpus: Sequence[Sequence[Entry]], settings: ReadingSettings) -> str:
    return digest(FORMAT, content_digest(corpus), settings.columns, settings.anonymize)[:16]


def _build(items: Iterable[Document | BadRecord], folder: Path) -> None:
    """The folder appears only once it is whole."""
    building = folder.with_suffix(".building")
    shutil.rmtree(building, ignore_errors=True)
    building.mkdir()
    manifest = _fill(tantivy.Index(_schema(), str(building)), items, heap_bytes=256_000_000)
    if not manifest.documents:
        shutil.rmtree(building)
        raise InputError(
            f"no document in the corpus: {manifest.bad_records[0] if manifest.bad_records else 'it is empty'}"
        )
    (building / "manifest.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    building.rename(folder)


def _fill(index: tantivy.Index, items: Iterable[Document | BadRecord], heap_bytes: int) -> Manifest:
    index.register_tokenizer("words", _analyzer())
    # One thread keeps the documents in the file's order, which is what breaks ties between equal scores.
    writer = index.writer(heap_size=heap_bytes, num_threads=1)
    documents, skipped, bad_records = 0, 0, []
    for item in items:
        if isinstance(item, BadRecord):
            skipped += 1
            if skipped <= _LISTED_BAD_RECORDS:
                bad_records.append(item)
            continue
        title, keys = paired(item.title), [title_key(item.title), *item.aliases]
        entry = tantivy.Document(id=item.id, title_key=keys, title=title, content=[title, paired(item.text)])
        entry.add_integer("first_day", first_day(item.date) if item.date else 0)
        entry.add_bytes("record", item.model_dump_json().encode())
        writer.add_document(entry)
        documents += 1
    writer.commit()
    writer.wait_merging_threads()
    return Manifest(format=FORMAT, documents=documents, skipped=skipped, bad_records=tuple(bad_records))
