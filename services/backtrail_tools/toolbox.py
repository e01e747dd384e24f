"""The agent's tools over one index. Every document passes the scope before anything is cut to a top k."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from backtrail.errors import ToolError
from backtrail.records.dates import is_later
from backtrail.records.document import ALIAS_MARK, Document, Scope
from backtrail.text.copies import Screen
from backtrail.text.sentences import sentences
from backtrail.text.support import best_sentences
from backtrail.text.tables import best_passage, is_table
from backtrail.text.words import clip, terms, title_key, words
from backtrail_tools.index import Index

MIN_PASSAGE_WORDS = 8
SNIPPET_CHARACTERS = 160
EXTRACT_SENTENCES = 2
EXTRACT_CHARACTERS = 600


class Toolbox:
    """`Tools` and `Passages`, in process. The work runs off the event loop."""

    def __init__(self, index: Index) -> None:
        self.version = index.version
        self.index = index
        self._screen = lru_cache(maxsize=512)(Screen)

    async def search(self, queries: Sequence[str], scope: Scope, top_k: int) -> list[list[Document]]:
        return await asyncio.to_thread(self._search, queries, scope, top_k)

    async def open(self, document_id: str, scope: Scope, characters: int) -> Document:
        document = await asyncio.to_thread(self._fetch, document_id, scope)
        text = document.text
        if len(text) > characters:
            whole = text[:characters].rstrip().removesuffix(sentences(text[:characters] + "…")[-1][:-1]).rstrip()
            text = f"{whole} …" if len(whole) > characters / 2 else clip(text, characters)
        return document.model_copy(update={"text": text})

    async def extract(self, document_id: str, query: str, scope: Scope) -> Document:
        return await asyncio.to_thread(lambda: _extracted(self._fetch(document_id, scope), terms(query)))

    async def lookup(self, titles: Sequence[str], scope: Scope) -> list[list[Document]]:
        return await asyncio.to_thread(lambda: [self._lookup(title, scope) if title else [] for title in titles])

    async def holds(self, passages: Sequence[tuple[str, str]]) -> list[bool]:
        return await asyncio.to_thread(lambda: [self._holds(title, text) for title, text in passages])

    def _holds(self, title: str, text: str) -> bool:
        """A trainer may cut a passage short, even inside a word. A scrap of one could be made to say anything."""
        quoted = words(text)
        run = f" {' '.join(quoted)}"
        for document in self.index.with_all_words(text.rpartition(" ")[0] or text):
            body = f" {' '.join(words(document.text))}"
            whole = body if title else f" {' '.join(words(document.title))}{body}"
            titled = not title or title_key(title) == title_key(document.title)
            if titled and (run in (body, whole) or (len(quoted) >= MIN_PASSAGE_WORDS and run in whole)):
                return True
        return False

    def _search(self, queries: Sequence[str], scope: Scope, top_k: int) -> list[list[Document]]:
        """Queries that come together find many of the same documents, and each is screened once."""
        visible: dict[str, bool] = {}

        def shows(document: Document) -> bool:
            if document.id not in visible:
                visible[document.id] = self._shows(document, scope)
            return visible[document.id]

        results = []
        for query in queries:
            ranked, wanted = self.index.ranked(query, "content", scope.not_after, top_k + 2), terms(query)
            results.append([_snippet(hit, wanted) for hit in islice(filter(shows, ranked), top_k)])
        return results

    def _fetch(self, document_id: str, scope: Scope) -> Document:
        document = self.index.with_id(document_id)
        if document is None or not self._shows(document, scope):
            raise ToolError(f"no document {document_id!r} in the corpus")
        return document

    def _lookup(self, title: str, scope: Scope) -> list[Document]:
        found = self.index.with_title(title)
        if not found and not title.startswith(ALIAS_MARK):
            found = list(islice(self.index.ranked(title, "title", None, 3), 3))
        # These may be the artifact's own sources, which it is free to quote.
        screen = self._screen(scope)
        return [d for d in found if not is_later(d.date, scope.not_after) and not screen.hides(d, cited=True)]

    def _shows(self, document: Document, scope: Scope) -> bool:
        return document.is_current(scope.not_after) and not self._screen(scope).hides(document)


def _snippet(document: Document, wanted: list[str]) -> Document:
    return document.model_copy(
        update={"text": clip("".join(best_sentences(wanted, document.text, 1)), SNIPPET_CHARACTERS)}
    )


def _extracted(document: Document, wanted: list[str]) -> Document:
    text = best_passage(wanted, document.text, EXTRACT_SENTENCES)
    return document.model_copy(update={"text": text if is_table(text) else clip(text, EXTRACT_CHARACTERS)})
