"""The agent's tools over one index."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice

from backtrail.errors import ToolError
from backtrail.records.dates import is_later
from backtrail.records.document import ALIAS_MARK, Document, Scope
from backtrail.text.citations import is_citable
from backtrail.text.copies import Screen
from backtrail.text.sentences import sentences
from backtrail.text.support import best_sentences
from backtrail.text.tables import best_passage, is_table
from backtrail.text.words import clip, terms, title_key, words
from backtrail_tools.index import Index
from backtrail_tools.ranking import Hit, Ranking, Way

MIN_PASSAGE_WORDS = 8
_HOLDERS = 50
SNIPPET_CHARACTERS = 160
EXTRACT_SENTENCES = 2
EXTRACT_CHARACTERS = 600


class Toolbox:
    """`Tools` and `Passages`, in process. The work runs off the event loop."""

    def __init__(self, index: Index) -> None:
        self.version = index.version
        self.index = index
        self.ranking = Ranking(index)
        self._screens = lru_cache(maxsize=512)(Screen)

    async def search(self, queries: Sequence[str], scope: Scope, top_k: int) -> list[list[Document]]:
        found = await self._hits(queries, scope, top_k)
        return await asyncio.to_thread(lambda: list(map(_snippets, queries, found)))

    async def rank(self, queries: Sequence[str], scope: Scope, top_k: int) -> list[list[str]]:
        return [[hit.passage.id for hit in hits] for hits in await self._hits(queries, scope, top_k)]

    async def _hits(self, queries: Sequence[str], scope: Scope, top_k: int) -> list[list[Hit]]:
        return await self.ranking.hits(queries, Way(top_k, scope.not_after, self.visibility(scope), one_each=True))

    async def open(self, document_id: str, scope: Scope, characters: int, start: int = 0) -> Document:
        document = await asyncio.to_thread(self._fetch, document_id, scope, start)
        text = document.text[start : start + characters + 1]
        if len(text) <= characters:
            return _shown(document, text, start=start or None)
        whole = text[:characters].rstrip().removesuffix(sentences(text[:characters] + "…")[-1][:-1]).rstrip()
        text = f"{whole} …" if len(whole) > characters / 2 else clip(text, characters)
        return _shown(document, text, start=start or None, end=start + len(text[:-1].rstrip()))

    async def extract(
        self, document_id: str, query: str, scope: Scope, start: int = 0, end: int | None = None
    ) -> Document:
        def extracted() -> Document:
            document = self._fetch(document_id, scope, start)
            text = best_passage(terms(query), document.text[start:end], EXTRACT_SENTENCES)
            return _shown(document, text if is_table(text) else clip(text, EXTRACT_CHARACTERS))

        return await asyncio.to_thread(extracted)

    async def lookup(self, titles: Sequence[str], scope: Scope) -> list[list[Document]]:
        return await asyncio.to_thread(lambda: [self._lookup(title, scope) if title else [] for title in titles])

    async def holds(self, passages: Sequence[tuple[str, str]]) -> list[bool]:
        return await asyncio.to_thread(lambda: [self._holds(title, text) for title, text in passages])

    def _holds(self, title: str, text: str) -> bool:
        """A trainer may cut a passage short, even inside a word. A scrap of one could be made to say anything."""
        quoted = words(text)
        run = f" {' '.join(quoted)}"
        matches = islice(self.index.ranked(f"{title} {text[:1000]}", None, _HOLDERS), _HOLDERS)
        for document in (self._whole(self.index.passage(match.row)) for match in matches):
            body = f" {' '.join(words(document.text))}"
            whole = body if title else f" {' '.join(words(document.title))}{body}"
            titled = not title or title_key(title) == title_key(document.title)
            if titled and (run in (body, whole) or (len(quoted) >= MIN_PASSAGE_WORDS and run in whole)):
                return True
        return False

    def visibility(self, scope: Scope) -> Callable[[Document], bool]:
        """For one request. A passage is hidden with its whole document, and each document is screened once."""
        visible: dict[str, bool] = {}
        screens: list[Screen] = []

        def shows(found: Document) -> bool:
            if found.id not in visible:
                # It is made at the first hit, off the event loop.
                screens.extend(() if screens else [self._screen(scope)])
                whole = self._whole(found) if scope.secrets or scope.marks else found
                visible[found.id] = found.is_current(scope.not_after) and not _hides(whole, scope, screens[0])
            return visible[found.id]

        return shows

    def _screen(self, scope: Scope) -> Screen:
        """Only secrets make one costly enough to keep."""
        return self._screens(scope) if scope.secrets else Screen(scope)

    def _whole(self, passage: Document) -> Document:
        return (passage.end is not None and self.index.with_id(passage.id)) or passage

    def _fetch(self, document_id: str, scope: Scope, start: int) -> Document:
        document = self.index.with_id(document_id)
        if document is None or not self.visibility(scope)(document):
            raise ToolError(f"no document {document_id!r} in the corpus")
        if start > len(document.text):
            raise ToolError(f"{document_id!r} ends at {len(document.text)}, before {start}")
        return document

    def _lookup(self, title: str, scope: Scope) -> list[Document]:
        found = self.index.with_title(title)
        if not found and not title.startswith(ALIAS_MARK):
            found = self.index.with_title_like(title)
        # These may be the artifact's own sources, which it is free to quote.
        screen = self._screen(scope)
        allowed = (d for d in found if not is_later(d.date, scope.not_after) and not _hides(d, scope, screen, True))
        return [_shown(document, document.text) for document in allowed]


def _hides(document: Document, scope: Scope, screen: Screen, cited: bool = False) -> bool:
    return (scope.citable and not is_citable(document.id)) or screen.hides(document, cited)


def _snippets(query: str, hits: Sequence[Hit]) -> list[Document]:
    wanted = terms(query)
    texts = ("".join(best_sentences(wanted, hit.passage.text, 1)) or hit.passage.text for hit in hits)
    return [_shown(hit.passage, clip(text, SNIPPET_CHARACTERS)) for hit, text in zip(hits, texts, strict=True)]


def _shown(document: Document, text: str, **span: int | None) -> Document:
    return document.model_copy(update={"text": text, "contents": None, **span})
