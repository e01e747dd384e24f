"""The exact top k by BM25, without scoring every match: MaxScore (Turtle and Flood, 1995), compiled by numba.

In each segment, terms are taken from the rarest. Once the terms that are left could not together lift a new passage
into the top k, they are only looked up for the passages that still have a chance. Scores are whole numbers, so they do
not depend on the order of the terms, and equal ones stay in the corpus's order.
"""

import heapq
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from backtrail_tools.matches import Match
from backtrail_tools.postings import K1, SEGMENT, Postings

UNIT = 2**18
"""A score of 1. With it, the weights of 128 terms fit in 31 bits."""
_LAST_ROW = 2**32 - 1
_SCANS_FOR_A_LOOKUP = 16
Array = NDArray[Any]


def best_passages(postings: Postings, days: Array, wanted: Array, last_day: int, size: int) -> list[Match]:
    """`wanted` is hashes of terms."""
    keys = sorted(_best_keys(*postings, days, wanted, last_day, size), reverse=True)
    return [Match((key >> 32) / UNIT, _LAST_ROW - (key & _LAST_ROW)) for key in keys if key]


@njit(cache=True, nogil=True)
def _best_keys(
    segments: Array,
    terms: Array,
    starts: Array,
    peaks: Array,
    passages: Array,
    impacts: Array,
    days: Array,
    wanted: Array,
    last_day: int,
    size: int,
) -> list[int]:
    places, counts = find_terms(segments, terms, starts, wanted)
    weights = (np.log1p((len(days) - counts + 0.5) / (counts + 0.5)) * (K1 + 1) * UNIT).astype(np.int64)
    order = np.argsort(counts)
    scores, alive = np.zeros(min(len(days), SEGMENT), np.int32), np.empty(min(len(days), SEGMENT) + 1, np.uint16)
    # A key is a score and then a row counted downwards, so the least is the first to give way.
    best = [0] * size
    for segment in range(len(places)):
        count = _score(scores, alive, starts, peaks, passages, impacts, places[segment], weights, order, best[0] >> 32)
        for at in range(count):
            passage = np.int64(alive[at])
            row = segment * SEGMENT + passage
            key = int(np.int64(scores[passage]) << 32 | (_LAST_ROW - row))
            if key > best[0] and days[row] <= last_day:
                heapq.heapreplace(best, key)
            scores[passage] = 0
    return best


@njit(cache=True)
def _score(
    scores: Array,
    alive: Array,
    starts: Array,
    peaks: Array,
    passages: Array,
    impacts: Array,
    places: Array,
    weights: Array,
    order: Array,
    floor: int,
) -> int:
    """Score a segment's passages that could beat the floor. Returns how many of them `alive` lists."""
    count = left = 0
    for term in order:
        if places[term] >= 0:
            left += _gain(weights[term], peaks[places[term]])
    for term in order:
        at = places[term]
        if at < 0:
            continue
        own, their_impacts = passages[starts[at] : starts[at + 1]], impacts[starts[at] : starts[at + 1]]
        if left > floor:
            count = _add_to_all(scores, alive, count, own, their_impacts, weights[term])
        else:
            count = _drop_hopeless(scores, alive, count, floor - left)
            _add_to_alive(scores, alive[:count], own, their_impacts, weights[term])
        left -= _gain(weights[term], peaks[at])
    return count


@njit(cache=True)
def find_terms(segments: Array, terms: Array, starts: Array, wanted: Array) -> tuple[Array, Array]:
    """Where each segment has each term, or -1; and how many passages hold each."""
    places, counts = np.full((len(segments) - 1, len(wanted)), -1), np.zeros(len(wanted), np.int64)
    for segment in range(len(places)):
        first, end = segments[segment], segments[segment + 1]
        for term in range(len(wanted)):
            at = first + np.searchsorted(terms[first:end], wanted[term])
            if at < end and terms[at] == wanted[term]:
                places[segment, term] = at
                counts[term] += starts[at + 1] - starts[at]
    return places, counts


@njit(cache=True)
def _gain(weight: int, impact: int) -> int:
    """Never 0, which marks a passage that is not alive."""
    return (weight * impact >> 16) + 1


@njit(cache=True)
def _add_to_all(scores: Array, alive: Array, count: int, passages: Array, impacts: Array, weight: int) -> int:
    for at in range(len(passages)):
        alive[count] = passage = passages[at]
        count += scores[passage] == 0
        scores[passage] += _gain(weight, impacts[at])
    return count


@njit(cache=True)
def _drop_hopeless(scores: Array, alive: Array, count: int, least: int) -> int:
    kept = 0
    for at in range(count):
        alive[kept] = passage = alive[at]
        hopeful = scores[passage] > least
        kept += hopeful
        scores[passage] *= hopeful
    return kept


@njit(cache=True)
def _add_to_alive(scores: Array, alive: Array, passages: Array, impacts: Array, weight: int) -> None:
    if len(alive) * _SCANS_FOR_A_LOOKUP > len(passages):
        for at in range(len(passages)):
            scores[passages[at]] += _gain(weight, impacts[at]) * (scores[passages[at]] > 0)
        return
    for passage in alive:
        at, span = 0, len(passages)
        while span > 1:
            half = span >> 1
            at, span = at + half * (passages[at + half] <= passage), span - half
        scores[passage] += _gain(weight, impacts[at]) * (passages[at] == passage)
