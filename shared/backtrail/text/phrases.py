"""Phrases that several documents have in common."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from backtrail.records.document import Document
from backtrail.text.support import claim_terms
from backtrail.text.words import STOP_WORDS, sentence_case, terms

_BOILERPLATE = frozenset(
    terms(
        "achieve art available baseline based code compared dataset effectiveness existing experiment"
        " experimental extensive github http https improve outperform performance range result significant"
        " state superior various wide year"
    )
)


def shared_phrases(documents: Sequence[Document]) -> list[str]:
    """Runs of two to four topical words that every document holds, the most telling first."""
    first, *others = (_phrases(f"{document.title}. {document.text}") for document in documents)
    titled = {key for document in documents for key in _phrases(document.title)}
    shared = [key for key in first if all(key in other for other in others)]
    chosen: list[tuple[str, ...]] = []
    for key in sorted(shared, key=lambda key: -len(key) - (key in titled)):
        if not any(set(key) <= set(other) or set(other) <= set(key) for other in chosen):
            chosen.append(key)
    return [sentence_case(first[key], documents[0].text) for key in chosen]


def telling_phrases(documents: Sequence[Document], commonplace: set[str]) -> list[str]:
    """The shared phrases that hold a term which is not commonplace."""
    return [phrase for phrase in shared_phrases(documents) if set(terms(phrase)) - commonplace]


def recurring_phrases(read: Sequence[Document], titles: Sequence[str]) -> list[str]:
    """Terms of art: runs of topical words that a title holds, and another title or a text too. The commonest first."""
    titled = [_phrases(title) for title in titles]
    counts = Counter(key for own in (*titled, *(_phrases(document.text) for document in read)) for key in own)
    spelled = {key: phrase for own in titled for key, phrase in own.items() if counts[key] > 1}
    # A part of a longer phrase is dropped, unless it also stands without the rest.
    parts = {
        key[at : at + len(key) - 1]
        for key in spelled
        for at in (0, 1)
        if counts[key[at : at + len(key) - 1]] == counts[key]
    }
    prose = " ".join(document.text for document in read)
    return [
        sentence_case(spelled[key], prose) for key in sorted(spelled, key=lambda key: -counts[key]) if key not in parts
    ]


@lru_cache(maxsize=2048)
def _phrases(text: str) -> dict[tuple[str, ...], str]:
    """By their stems, so that singular and plural are one phrase. The last spelling is kept."""
    found = {}
    for clause in re.split(r"[^\w\s-]", text):
        tokens = clause.split()
        stems = list(map(_topical_terms, tokens))
        for size in (2, 3, 4):
            for at in range(len(tokens) - size + 1):
                if all(run := stems[at : at + size]):
                    found[tuple(stem for word in run for stem in word)] = " ".join(tokens[at : at + size])
    return found


@lru_cache(maxsize=2**15)
def _topical_terms(token: str) -> list[str]:
    return terms(token) if token.lower() not in STOP_WORDS and claim_terms(token) - _BOILERPLATE else []
