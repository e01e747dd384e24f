"""Recognising the artifact, or a near copy of it. The tools and the gates share this one rule."""

from backtrail.records.document import Document, Scope
from backtrail.text.overlap import Grams, grams
from backtrail.text.words import title_key

NEAR_COPY_SHARE = 0.5
EXCERPT_GRAMS = 25
"""About two sentences: more than two authors share by chance or by convention."""


class Screen:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._own_title = title_key(scope.own_title or "")
        self._secrets = [found for secret in scope.secrets if (found := grams(secret))]

    def hides(self, document: Document, cited: bool = False) -> bool:
        """Whether the document is the artifact's own paper, a near copy, or an excerpt of one."""
        if document.id == self._scope.own_id or (self._own_title and title_key(document.title) == self._own_title):
            return True
        found = grams(document.title, document.text)
        if cited or document.id in self._scope.quotable:
            return self.is_near_copy(found)
        return self.is_near_copy(found) or self.holds_excerpt(found) or self._is_excerpt(grams(document.text))

    def is_near_copy(self, found: Grams) -> bool:
        return any(len(found & secret) >= NEAR_COPY_SHARE * len(secret) for secret in self._secrets)

    def holds_excerpt(self, found: Grams) -> bool:
        return any(len(found & secret) >= EXCERPT_GRAMS for secret in self._secrets)

    def _is_excerpt(self, found: Grams) -> bool:
        return any(len(found & secret) > NEAR_COPY_SHARE * len(found) for secret in self._secrets)
