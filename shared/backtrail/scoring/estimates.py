"""How well scores separate two kinds of case, and how sure a measured share is."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

_Z = 1.959964


def auc(good: Sequence[float], bad: Sequence[float]) -> float:
    """The chance that a good case scores above a bad one. A tie counts half."""
    ordered = sorted(bad)
    return sum(bisect_left(ordered, s) + bisect_right(ordered, s) for s in good) / (2 * len(good) * len(bad))


def auc_interval(area: float, good: int, bad: int) -> tuple[float, float]:
    """95%, by Hanley and McNeil (1982)."""
    spread = (
        area * (1 - area)
        + (good - 1) * (area / (2 - area) - area**2)
        + (bad - 1) * (2 * area**2 / (1 + area) - area**2)
    )
    margin = _Z * math.sqrt(max(spread, 0) / (good * bad))
    return max(0.0, area - margin), min(1.0, area + margin)


def share_interval(count: int, total: int) -> tuple[float, float]:
    """95%, by Wilson's method, which holds near 0 and 1 too."""
    if not total:
        return 0.0, 1.0
    centre, margin = count + _Z**2 / 2, _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    return max(0.0, (centre - margin) / (total + _Z**2)), min(1.0, (centre + margin) / (total + _Z**2))
