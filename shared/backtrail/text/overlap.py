"""How much one text repeats another, or itself."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from backtrail.text.words import segments, terms

Grams = frozenset[tuple[str, ...]]
GRAM = 8


def runs(tokens: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*[tokens[offset:] for offset in range(size)], strict=False)


def grams(*texts: str) -> Grams:
    """The 8-grams of words in each of the texts."""
    return frozenset(each_gram(texts))


def each_gram(texts: Iterable[str]) -> Iterator[tuple[str, ...]]:
    return chain.from_iterable(runs(segments(text), GRAM) for text in texts)


def copied_share(text: str, sources: Grams) -> float:
    """The share of the text's words that lie in an 8-gram of the sources."""
    tokens = segments(text)
    starts = (at for at, gram in enumerate(runs(tokens, GRAM)) if gram in sources)
    return len({at + offset for at in starts for offset in range(GRAM)}) / max(len(tokens), 1)


def repeated_share(text: str) -> float:
    """The share of the text's 6-grams that it has used before."""
    found = list(runs(segments(text), 6))
    return 1 - len(set(found)) / len(found) if found else 0.0


def loops(text: str) -> bool:
    """Whether the text has fallen into repeating itself, as a model that has lost its way does."""
    most_used = max(Counter(runs(segments(text), GRAM)).values(), default=0)
    return most_used >= 4 or repeated_share(text) > 0.3


def coverage(wanted: Iterable[str], text: str) -> float:
    """The share of the wanted terms that the text holds; 0 if none is wanted."""
    wanted = set(wanted)
    return len(wanted.intersection(terms(text))) / max(len(wanted), 1)


def similarity(one: str, other: str) -> float:
    """Jaccard similarity of the content terms."""
    first, second = set(terms(one)), set(terms(other))
    return len(first & second) / max(len(first | second), 1)


def less_what_repeats(text: str, known: str) -> str:
    """The text's words, without those that lie in an 8-gram of what is known."""
    tokens, theirs = segments(text), grams(known)
    repeated = {at + offset for at, gram in enumerate(runs(tokens, GRAM)) if gram in theirs for offset in range(GRAM)}
    return " ".join(token for at, token in enumerate(tokens) if at not in repeated)
