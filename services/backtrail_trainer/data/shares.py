"""Sharing out a budget of tokens, and splitting by source."""

from collections.abc import Collection, Mapping

from backtrail.errors import InputError
from backtrail.records.base import seed_from
from backtrail.records.datasets import PUBLIC

_DEFAULT_WEIGHTS = {"scientific": 40.0, PUBLIC: 80.0}
_OTHER_WEIGHT = 20.0


def shares_of(parts: Collection[str], given: Mapping[str, float]) -> dict[str, float]:
    """Over the parts that are present. They sum to 1."""
    weights = {part.strip().lower(): weight for part, weight in given.items()}
    if absent := [part for part, weight in weights.items() if weight and part not in parts]:
        raise InputError(f"shares: the inputs hold nothing for {absent[0]!r}; they hold: {', '.join(sorted(parts))}")
    if 0 < sum(weights.values()) <= 1 and not weights.keys() >= set(parts):
        raise InputError(f"shares: give fractions for all of {', '.join(sorted(parts))}, or else numbers such as 40")
    own = {part: weights.get(part, _DEFAULT_WEIGHTS.get(part, _OTHER_WEIGHT)) for part in sorted(parts)}
    if not (total := sum(own.values())):
        raise InputError("shares: at least one must be above 0")
    return {part: weight / total for part, weight in own.items() if weight}


def held_out(sources: Collection[str], share: float, seed: int) -> set[str]:
    """A source's side depends on it alone, so baselines hold out the same ones. But neither side is left empty."""
    draws = {source: seed_from("split", seed, source) / 2**31 for source in sources}
    if not share or len(draws) < 2:
        return set()
    ordered = sorted(draws, key=lambda source: (draws[source], source))
    return {ordered[0], *(source for source in ordered[1:-1] if draws[source] < share)}
