"""An immutable index of one corpus, opened for reading."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import tantivy
from tantivy import Occur, Query

from backtrail.records.dates import last_day
from backtrail.records.document import ALIAS_MARK, Document
from backtrail.text.chinese import paired
from backtrail.text.words import title_key
from backtrail_tools.entries import fill
from backtrail_tools.matches import Match, in_order, levelled, paged
from backtrail_tools.schema import Manifest, analyzer, schema

MAX_TERMS = 128
"""Of a longer query, the rarest."""
_REMEMBERED_SIZE = 20
_SPARE_HITS = 12
_MOST_TIES = 20_000
"""Past this many, the index's own order decides, which is the same for every request but not for every build."""


class Index:
    def __init__(self, index: tantivy.Index, version: str, manifest: Manifest, folder: Path | None = None) -> None:
        self.version = version
        self.manifest = manifest
        self.folder = folder
        self._analyzer = analyzer()
        index.config_reader("manual")
        index.reload()
        self._schema = index.schema
        self._searcher = index.searcher()
        # The rollouts of a group, and an episode's queries, ask the same and find the same again and again.
        self._remembered = lru_cache(maxsize=2**15)(self._top)
        self._passage = lru_cache(maxsize=2**13)(self._fetch)
        self._whole = lru_cache(maxsize=32)(self._fetch)

    @classmethod
    def at(cls, folder: Path) -> "Index":
        """Nothing is written there, so replicas can share a read-only volume."""
        manifest = Manifest.in_folder(folder)
        # tantivy takes a lock file beside the files that it opens.
        with TemporaryDirectory() as links:
            for file in folder.resolve().glob("[!.]*"):
                Path(links, file.name).symlink_to(file)
            return cls(tantivy.Index.open(links), folder.name, manifest, folder)

    @classmethod
    def in_memory(cls, documents: Iterable[Document], version: str) -> "Index":
        """Of documents that are passages already."""
        index = tantivy.Index(schema())
        return cls(index, version, fill(index, documents, heap_bytes=20_000_000, split=False))

    def ranked(self, query: str, not_after: str | None, first: int, field: str = "content") -> Iterator[Match]:
        """Matches for the query's words, best first. Authors and addresses are not indexed, so they play no part."""
        if len(words := self._words(query)) > MAX_TERMS:
            counts = {word: count for word in words if (count := self._searcher.doc_freq(field, word))}
            words = sorted(counts, key=counts.__getitem__)[:MAX_TERMS]
        top = self._remembered if first <= _REMEMBERED_SIZE and len(words) <= MAX_TERMS // 4 else self._top
        arguments = (field, tuple(sorted(words)), self.cutoff(not_after))
        return paged(lambda size: (top if size == first else self._top)(*arguments, size), first)

    def cutoff(self, not_after: str | None) -> int | None:
        """The last day that is allowed, if any document is later."""
        return day if not_after and (day := last_day(not_after)) < self.manifest.latest_day else None

    def load(self, match: Match) -> Document:
        """A passage; or for a match of a title, a whole document."""
        if match.address is None:
            return self._exact("row", match.row)[0]
        return (self._whole if match.row < 0 else self._passage)(*match.address)

    def with_all_words(self, text: str) -> list[Document]:
        """The best few documents that hold every one of the text's first words."""
        words, found = self._words(text[:1000])[:64], []
        for field in ("content", "long_content"):
            query = Query.boolean_query([(Occur.Must, self._term(field, word)) for word in words])
            found += self._found(query, 20)
        return found

    def with_id(self, document_id: str) -> Document | None:
        return next(iter(self._exact("id", document_id)), None)

    def with_title(self, title: str) -> list[Document]:
        return self._exact("title_key", title if title.startswith(ALIAS_MARK) else title_key(title))

    def _words(self, text: str) -> list[str]:
        return list(dict.fromkeys(self._analyzer.analyze(paired(text))))

    def _top(self, field: str, words: tuple[str, ...], cutoff: int | None, size: int) -> list[Match]:
        query = Query.boolean_query([(Occur.Should, self._term(field, word)) for word in words])
        if cutoff:
            later = Query.range_query(self._schema, "first_day", tantivy.FieldType.Integer, cutoff + 1, 10**9)
            query = Query.boolean_query([(Occur.Must, query), (Occur.MustNot, later)])
        # Every match is scored however many are fetched, and a tie at the cut would need a second search.
        fetched = size + _SPARE_HITS * (1 + self.manifest.passages // 200_000)
        while True:
            hits = self._searcher.search(query, fetched, count=False).hits
            scores = levelled([score for score, _ in hits], size)
            if len(scores) < fetched or fetched >= size + _MOST_TIES:
                return in_order(self._matches(hits, scores))[:size]
            fetched = min(16 * fetched, size + _MOST_TIES)

    def _matches(self, hits: list[tuple[float, tantivy.DocAddress]], scores: list[float]) -> list[Match]:
        addresses = [address for _, address in hits[: len(scores)]]
        found = zip(scores, self._searcher.fast_field_values("row", addresses), addresses, strict=True)
        return [Match(score, int(row or 0), (at.segment_ord, at.doc)) for score, row, at in found]

    def _exact(self, field: str, value: str | int) -> list[Document]:
        return self._found(self._term(field, value), 100)

    def _found(self, query: Query, most: int) -> list[Document]:
        hits = self._searcher.search(query, most, count=False).hits
        return [self.load(match) for match in in_order(self._matches(hits, [score for score, _ in hits]))]

    def _term(self, field: str, value: str | int) -> Query:
        return Query.term_query(self._schema, field, value, index_option="freq")

    def _fetch(self, segment: int, number: int) -> Document:
        return Document.model_validate_json(self._searcher.doc(tantivy.DocAddress(segment, number))["record"][0])
