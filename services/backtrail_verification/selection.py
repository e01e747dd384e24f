"""Choosing among trajectories that have been judged: near-duplicates, the best of an artifact's, and a quantile."""

import heapq
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backtrail.agent.drafts import draft_prose
from backtrail.records.trajectory import Trajectory
from backtrail.text.overlap import runs
from backtrail.text.words import segments

NEAR_DUPLICATE = 0.7
"""The Jaccard similarity of two drafts' 4-grams."""
_SKETCH = 64
_KEYS = 6
"""Two near-duplicates share one of their six least hashes, but for about one pair in 1,400."""
_MOST_RIVALS = 200


@dataclass(frozen=True, slots=True)
class Candidate:
    """All that is held in memory of a trajectory that passed."""

    place: int
    id: str
    artifact_id: str
    score: float
    sketch: bytes

    @classmethod
    def of(cls, place: int, trajectory: Trajectory) -> "Candidate":
        tokens = segments(draft_prose(trajectory.draft))
        hashes = {zlib.crc32(" ".join(gram).encode()) for gram in runs(tokens, min(4, len(tokens)))}
        sketch = b"".join(value.to_bytes(4) for value in heapq.nsmallest(_SKETCH, hashes))
        return cls(place, trajectory.id, trajectory.artifact_id, trajectory.scores.overall or 0.0, sketch)

    def hashes(self) -> list[bytes]:
        return [self.sketch[at : at + 4] for at in range(0, len(self.sketch), 4)]


def dropped(candidates: Sequence[Candidate], best_of: int | None, quantile: float) -> dict[int, str]:
    """The reason for each that goes, by its place. Of two that score the same, the earlier stays."""
    ranked = sorted(candidates, key=lambda candidate: (-candidate.score, candidate.place))
    reasons, taken = dict(_duplicates(ranked)), defaultdict[str, int](int)
    for candidate in (candidate for candidate in ranked if candidate.place not in reasons):
        taken[candidate.artifact_id] += 1
        if best_of and taken[candidate.artifact_id] > best_of:
            reasons[candidate.place] = f"not_best: its artifact has {best_of} that score at least as much"
    left = [candidate for candidate in ranked if candidate.place not in reasons]
    cut = len(left) - math.floor(quantile * len(left) + 1e-9)
    return reasons | {c.place: f"below_quantile: {c.score:.3f} is in the lowest {quantile:.0%}" for c in left[cut:]}


def _duplicates(ranked: Sequence[Candidate]) -> Iterator[tuple[int, str]]:
    holders: defaultdict[bytes, list[Candidate]] = defaultdict(list)
    for candidate in ranked:
        own = candidate.hashes()
        rivals = dict.fromkeys(other for key in own[:_KEYS] for other in holders[key][-_MOST_RIVALS:])
        if twin := next((other for other in rivals if _alike(own, other.hashes())), None):
            yield candidate.place, f"near_duplicate: its draft is nearly that of {twin.id}"
        else:
            for key in own[:_KEYS]:
                holders[key].append(candidate)


def _alike(one: list[bytes], other: list[bytes]) -> bool:
    least, both = sorted({*one, *other})[:_SKETCH], set(one).intersection(other)
    return len(both.intersection(least)) >= NEAR_DUPLICATE * len(least)
