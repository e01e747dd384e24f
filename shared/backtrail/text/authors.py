"""Author lists, as bibliographies and corpora write them."""

import re
from collections.abc import Sequence

from backtrail.text.words import one_line

_NOT_A_NAME = re.compile(r"\b(?:et\.? al\b\.?|others\b|\d+|Jr\b\.?|Sr\b\.?|III?\b)|[{}*]|\\+['\"^`~=.]")
_INITIALS = re.compile(r"(?:[A-Z]\.?[ -]?){1,3}")
_SEPARATOR = re.compile(r"; ?| (?:and|AND|&) ")


def parse_authors(authors: str | Sequence[str]) -> tuple[str, ...]:
    """Names with the surname last."""
    parts = _SEPARATOR.split(one_line(authors)) if isinstance(authors, str) else authors
    return tuple(name for part in parts for name in _names(one_line(_NOT_A_NAME.sub("", part))))


def _names(part: str) -> list[str]:
    pieces = [piece.strip() for piece in part.split(",") if any(map(str.isalpha, piece))]
    surnames, given = pieces[::2], pieces[1::2]
    inverted = len(surnames) == len(given) and (
        all(map(_INITIALS.fullmatch, given))
        or all(" " not in name or name[0].islower() for name in surnames)
        or (len(pieces) == 2 and " " not in given[0])
    )
    if inverted:
        return [f"{first} {last}" for last, first in zip(surnames, given, strict=True)]
    return [_initials_first(piece) for piece in pieces]


def _initials_first(name: str) -> str:
    head, _, tail = name.rpartition(" ")
    return f"{tail} {head}" if head and not head.isupper() and _INITIALS.fullmatch(tail) else name


def surname(name: str) -> str:
    return name.rpartition(" ")[2]


def byline(authors: Sequence[str]) -> str:
    """`Wu`, `Wu and Li` or `Wu et al.`; empty where the authors are unknown."""
    surnames = [surname(name) for name in authors[:3]]
    return f"{surnames[0]} et al." if len(surnames) > 2 else " and ".join(surnames)
