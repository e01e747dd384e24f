"""Ranked matches."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple


class Match(NamedTuple):
    score: float
    row: int
    """The passage's place in the corpus."""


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
