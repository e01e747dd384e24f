"""Which passages of a filing a part of its MD&A rests on. An MD&A cites nothing, but its figures and terms tell."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from backtrail.records.document import Document
from backtrail.text.figures import figures
from backtrail.text.tables import is_table, unit_of
from backtrail.text.words import terms

MOST_FOR_A_SECTION = 4
_LEAST_FIGURES = 2
_LEAST_SIMILARITY = 0.2
_COMMON = 60
"""A term or figure in more passages than this points at none, and would make the search slow."""


class Sources:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._figures: defaultdict[str, list[int]] = defaultdict(list)
        self._terms: defaultdict[str, list[int]] = defaultdict(list)
        held = [_words(f"{document.title} {document.text}") for document in documents]
        for at, document in enumerate(documents):
            for key in _keys(document.text, unit_of(document.text) if is_table(document.text) else None):
                self._figures[key].append(at)
            for term in held[at]:
                self._terms[term].append(at)
        self._count = len(documents)
        self._norms = [math.sqrt(sum(self._weight(term) for term in own)) or 1.0 for own in held]

    def behind(self, text: str) -> list[int]:
        """Positions of the passages that share several of the text's figures, or much of its rarer vocabulary."""
        shared = Counter(at for key in _keys(text, None) if len(found := self._figures[key]) <= _COMMON for at in found)
        wanted, overlap = _words(text), defaultdict[int, float](float)
        for term in sorted(wanted):
            for at in self._terms[term] if len(self._terms[term]) <= _COMMON else ():
                overlap[at] += self._weight(term)
        norm = math.sqrt(sum(self._weight(term) for term in sorted(wanted))) or 1.0
        similarity = {at: round(value / norm / self._norms[at], 6) for at, value in overlap.items()}
        scores = {at: value for at, value in similarity.items() if value >= _LEAST_SIMILARITY}
        scores |= {at: 0.1 * n + similarity.get(at, 0) for at, n in shared.items() if n >= _LEAST_FIGURES}
        return sorted(scores, key=lambda at: (-scores[at], at))[:MOST_FOR_A_SECTION]

    def _weight(self, term: str) -> float:
        return math.log(1 + self._count / (1 + len(self._terms.get(term, ())))) ** 2


def _words(text: str) -> set[str]:
    return {term for term in terms(text) if term.isalpha()}


def _keys(text: str, unit: str | None) -> set[str]:
    """Figures of three digits or more, as written and, in a table, as prose would round them."""
    keys = set()
    for figure in figures(text, unit):
        if not figure.is_date and abs(figure.value) / figure.step >= 100:
            keys.add(f"{abs(figure.value):g}{'%' * figure.percent}")
            if unit and abs(figure.amount) >= 1e9:
                keys |= {f"{round(abs(figure.amount) / 1e9, places):g}" for places in (1, 2)}
    return keys
