"""Ranked matches, in an order that is the same for every build of a corpus."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_ROUNDING = 1e-6
"""Equal scores differ by about this share, when their terms are added in another order."""


class Match(NamedTuple):
    score: float
    row: int
    address: tuple[int, int] | None = None


def levelled(scores: Sequence[float], wanted: int) -> list[float]:
    """The first `wanted` of falling scores, and those that tie with the last. Ties are made exact."""
    kept: list[float] = []
    for score in scores:
        if kept and kept[-1] - score <= _ROUNDING * abs(score):
            kept.append(kept[-1])
        elif len(kept) < wanted:
            kept.append(score)
        else:
            break
    return kept


def in_order(matches: Sequence[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (-match.score, match.row))


def paged(top: Callable[[int], Sequence[Match]], size: int) -> Iterator[Match]:
    """All matches, best first, found in growing pages for as long as they are read."""
    seen: set[int] = set()
    while True:
        found = top(size)
        yield from (match for match in found if match.row not in seen)
        if len(found) < size:
            return
        seen.update(match.row for match in found)
        size *= 4
