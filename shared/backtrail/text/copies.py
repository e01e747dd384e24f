"""Recognising the artifact, or a near copy of it. The tools and the gates share this one rule."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain

from backtrail.records.document import Document, Scope
from backtrail.text.overlap import GRAM, Grams, each_gram, grams, runs
from backtrail.text.words import segments, title_key

NEAR_COPY_SHARE = 0.5
EXCERPT_GRAMS = 25
"""About two sentences: more than two authors share by chance or by convention."""
_HALF = GRAM // 2
_CACHED_CHARACTERS = 20_000


class Screen:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._hidden = {*scope.hidden, scope.own_id}
        self._own_title = title_key(scope.own_title or "")
        secrets = [found for secret in scope.secrets if len(found := segments(secret)) >= GRAM]
        self._halves = set(map(hash, chain.from_iterable(runs(secret, _HALF) for secret in secrets)))
        # Each word's first use ends a gram that no earlier one equals.
        self._fewest_grams = min((len(set(secret)) - GRAM for secret in secrets), default=0)

    @cached_property
    def _secrets(self) -> list[Grams]:
        return [found for secret in self._scope.secrets if (found := grams(secret))]

    def hides(self, document: Document, cited: bool = False) -> bool:
        """Whether the document is the artifact's own paper, a near copy, or an excerpt of one."""
        if document.id in self._hidden or (self._own_title and title_key(document.title) == self._own_title):
            return True
        if self._is_marked(document):
            return True
        if not self._halves or self._is_plainly_other(document):
            return False
        found = grams(document.title, document.text)
        if cited or document.id in self._scope.quotable:
            return self.is_near_copy(found)
        return self.is_near_copy(found) or self.holds_excerpt(found) or self._is_excerpt(grams(document.text))

    def shared(self, texts: Iterable[str]) -> Grams:
        """The grams of the texts that are the artifact's too."""
        suspects = [text for text in texts if self._most_shared(_blocks(segments(text)))]
        return frozenset().union(*self._secrets).intersection(each_gram(suspects)) if suspects else frozenset()

    def is_near_copy(self, found: Grams) -> bool:
        return any(len(found & secret) >= NEAR_COPY_SHARE * len(secret) for secret in self._secrets)

    def holds_excerpt(self, found: Grams) -> bool:
        return any(len(found & secret) >= EXCERPT_GRAMS for secret in self._secrets)

    def _is_marked(self, document: Document) -> bool:
        marks = self._scope.marks
        text = title_key(f"{document.id} {document.title} {document.text}") if marks else ""
        return any(title_key(mark) in text for mark in marks)

    def _is_plainly_other(self, document: Document) -> bool:
        outline = _outline if len(document.text) <= _CACHED_CHARACTERS else _outline.__wrapped__
        blocks, vocabulary = outline(document.title, document.text)
        most_shared = self._most_shared(blocks)
        return not most_shared or (
            most_shared < min(EXCERPT_GRAMS, NEAR_COPY_SHARE * self._fewest_grams)
            and most_shared <= NEAR_COPY_SHARE * (vocabulary - GRAM)
        )

    def _most_shared(self, blocks: Iterable[int]) -> int:
        """A quick bound on shared grams. Cut into blocks of half a gram, each block accounts for that many."""
        return _HALF * sum(map(self._halves.__contains__, blocks))

    def _is_excerpt(self, found: Grams) -> bool:
        return any(len(found & secret) > NEAR_COPY_SHARE * len(found) for secret in self._secrets)


def _blocks(tokens: list[str]) -> Iterator[int]:
    return map(hash, zip(*[iter(tokens)] * _HALF, strict=False))


@lru_cache(maxsize=4096)
def _outline(title: str, text: str) -> tuple[list[int], int]:
    """A document's blocks, and how many different words its text has."""
    tokens = segments(text)
    return [*_blocks(segments(title)), *_blocks(tokens)], len(set(tokens))
