"""Whether a corpus document is the paper that a reference means. A wrong match is worse than none."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import OSA

from backtrail.client.tools import Tools
from backtrail.records.artifact import Reference
from backtrail.records.document import Document, Scope, address_alias
from backtrail.text.authors import surname
from backtrail.text.words import title_key, words


async def resolve_cited(references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
    """By title, or else by address."""
    close = await tools.lookup([reference.title or "" for reference in references], scope)
    found = [best_match(r, documents) if r.title else None for r, documents in zip(references, close, strict=True)]
    addresses = [
        address_alias(r.url) if r.url and not match else "" for r, match in zip(references, found, strict=True)
    ]
    linked = await tools.lookup(addresses, scope) if any(addresses) else [[]] * len(found)
    return [match or next(iter(documents), None) for match, documents in zip(found, linked, strict=True)]


def best_match(reference: Reference, candidates: Sequence[Document]) -> Document | None:
    title = reference.title or ""
    exact = [document for document in candidates if title_key(document.title) == title_key(title)]
    # Different papers do share short titles, such as "Deep Learning".
    fitting = [d for d in exact if _same_first_author(reference, d)] or [
        d for d in exact if len(words(title)) > 6 or not _different_authors(reference, d)
    ]
    fitting = fitting or [
        document
        for document in candidates
        if _same_first_author(reference, document)
        and _years_apart(reference, document) <= 2
        and (_misspelled(title, document.title) or _shortened(title, document.title))
    ]
    return min(fitting, key=lambda document: _years_apart(reference, document), default=None)


def _surnames(authors: Sequence[str]) -> list[str]:
    return [title_key(surname(author)) for author in authors]


def _same_first_author(reference: Reference, document: Document) -> bool:
    return bool(reference.authors) and _surnames(reference.authors[:1]) == _surnames(document.authors[:1])


def _different_authors(reference: Reference, document: Document) -> bool:
    named = set(words(" ".join(document.authors)))
    cited = set(words(" ".join(map(surname, reference.authors))))
    return bool(named and cited and not named & cited)


def _years_apart(reference: Reference, document: Document) -> int:
    return abs(reference.year - int(document.date[:4])) if reference.year and document.date else 0


def _misspelled(one: str, other: str) -> bool:
    """One slip in one long word. `Part II` for `Part I`, or `Model 2` for `Model`, is another paper."""
    first, second = words(one), words(other)
    if len(first) != len(second):
        return False
    differing = [(a, b) for a, b in zip(first, second, strict=True) if a != b]
    return len(differing) == 1 and all(
        (a + b).isalpha() and min(len(a), len(b)) > 4 and OSA.distance(a, b) == 1 for a, b in differing
    )


def _shortened(one: str, other: str) -> bool:
    """One title is the other without its subtitle, or without its method's name."""
    short, long = sorted((one, other), key=len)
    return len(words(short)) >= 4 and title_key(short) in map(title_key, re.split(r"[:?]", long, maxsplit=1))
