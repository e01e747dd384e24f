"""How much one text repeats another, or itself."""

from collections import Counter
from collections.abc import Iterable, Sequence

from backtrail.text.words import terms, words

Grams = frozenset[tuple[str, ...]]
GRAM = 8


def _runs(tokens: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[offset:] for offset in range(size)), strict=False))


def grams(*texts: str) -> Grams:
    """The 8-grams of words in each of the texts."""
    return frozenset(gram for text in texts for gram in _runs(words(text), GRAM))


def copied_share(text: str, sources: Grams) -> float:
    """The share of the text's words that lie in an 8-gram of the sources."""
    tokens = words(text)
    starts = (at for at, gram in enumerate(_runs(tokens, GRAM)) if gram in sources)
    return len({at + offset for at in starts for offset in range(GRAM)}) / max(len(tokens), 1)


def repeated_share(text: str) -> float:
    """The share of the text's 6-grams that it has used before."""
    runs = _runs(words(text), 6)
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def loops(text: str) -> bool:
    """Whether the text has fallen into repeating itself, as a model that has lost its way does."""
    most_used = max(Counter(_runs(words(text), GRAM)).values(), default=0)
    return most_used >= 4 or repeated_share(text) > 0.3


def coverage(wanted: Iterable[str], text: str) -> float:
    """The share of the wanted terms that the text holds; 0 if none is wanted."""
    wanted = set(wanted)
    return len(wanted.intersection(terms(text))) / max(len(wanted), 1)


def similarity(one: str, other: str) -> float:
    """Jaccard similarity of the content terms."""
    first, second = set(terms(one)), set(terms(other))
    return len(first & second) / max(len(first | second), 1)
