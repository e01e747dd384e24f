from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.records.trajectory import Scores
from backtrail.scoring.estimates import auc, auc_interval, share_interval
from backtrail_verification.selection import Candidate, dropped
from tests.support.pipeline import blank_trajectory

scores = st.lists(st.integers(0, 5), min_size=1, max_size=12)


def candidate(place, artifact, score, words=None):
    draft = " ".join(words or (f"w{place}x{n}" for n in range(100)))
    changes = {"draft": draft, "scores": Scores(overall=score)}
    return Candidate.of(place, blank_trajectory(artifact, candidate=place).model_copy(update=changes))


def test_of_near_duplicates_the_better_stays_even_across_artifacts():
    words = [f"w{n}" for n in range(200)]
    drafts = [words, [*words[:100], "changed", *words[101:]], [*words[:100], *(f"v{n}" for n in range(100))]]
    found = dropped([candidate(n, f"a{n}", 0.5 + n / 10, draft) for n, draft in enumerate(drafts)], None, 0)
    assert found == {0: "near_duplicate: its draft is nearly that of t1"}


@given(scores, st.integers(1, 3), st.sampled_from([0, 0.1, 0.5, 1]))
def test_the_best_of_each_artifact_stay_less_the_lowest_share(values, best, quantile):
    candidates = [candidate(place, f"a{place % 3}", value) for place, value in enumerate(values)]
    ranked = sorted(candidates, key=lambda c: -c.score)
    top = [c for c in ranked if [o for o in ranked if o.artifact_id == c.artifact_id].index(c) < best]
    gone = dropped(candidates, best, quantile)
    assert [c for c in ranked if c.place not in gone] == top[: len(top) - int(quantile * len(top))]


@given(scores, scores)
def test_auc_is_the_share_of_pairs_in_the_right_order(good, bad):
    pairs = [(one > other) + (one == other) / 2 for one, other in product(good, bad)]
    low, high = auc_interval(area := auc(good, bad), len(good), len(bad))
    assert area == pytest.approx(sum(pairs) / len(pairs))
    assert 0 <= low <= area <= high <= 1


def test_wilsons_interval_has_its_textbook_values():
    assert share_interval(8, 10) == pytest.approx((0.490, 0.943), abs=1e-3)
    assert share_interval(0, 20) == pytest.approx((0, 0.161), abs=1e-3)
