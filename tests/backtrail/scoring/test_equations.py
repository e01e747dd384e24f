import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.scoring.advantages import group_advantages, teacher_reward
from backtrail.scoring.answers import Spans, exact_match, token_f1

fallback_rewards = st.lists(st.none() | st.sampled_from([0.0, 0.1, 0.15, 0.2]), min_size=1, max_size=16)
phrases = st.lists(st.sampled_from(["blue", "Danube,", "the", "river", "北京", "a-b"]), max_size=6).map(" ".join)


def test_the_worked_figures_come_out():
    assert group_advantages([0.2, 0.1, *[0] * 6])[:3] == pytest.approx([0.2184, 0.0840, -0.0504], abs=5e-5)
    assert group_advantages([1, *[0] * 7])[:2] == pytest.approx([2.4749, -0.3536], abs=5e-5)


@given(st.floats(0, 1), st.integers(1, 16))
def test_a_constant_group_gets_exactly_zero(reward, size):
    assert group_advantages([reward] * size) == [0.0] * size


@given(fallback_rewards, st.floats(0, 1))
def test_lambda_applies_after_normalising_and_the_unscored_are_left_out(rewards, scale):
    scored = [reward for reward in rewards if reward is not None]
    for reward, advantage in zip(rewards, group_advantages(rewards, scale), strict=True):
        varied = reward is not None and len(set(scored)) > 1
        z = (reward - statistics.mean(scored)) / (statistics.stdev(scored) + 1e-6) if varied else 0
        assert advantage == pytest.approx(scale * z, abs=1e-9)


@given(fallback_rewards)
def test_beside_a_hit_the_teachers_rewards_do_not_count(rewards):
    assert group_advantages([1.0, *rewards]) == group_advantages([1.0, *[0.0] * len(rewards)], scale=1)


def test_the_reward_needs_sufficiency_and_its_second_half_an_answer():
    assert [teacher_reward(True, True, 1), teacher_reward(False, False, 1), teacher_reward(False, True, 0.5)] == (
        pytest.approx([0, 0.1, 0.15])
    )


def test_answers_are_compared_as_in_squad():
    assert exact_match("The  U.S.A.!", ["Canada", "usa"]) == 1
    assert exact_match("the", ["a"]) == token_f1("the", ["a"]) == exact_match(None, ["x"]) == 0
    assert token_f1("blue river", ["Nile", "the Blue Danube river"]) == pytest.approx(0.8)
    assert token_f1("北京市", ["北京"]) == pytest.approx(0.8)


def test_a_span_lies_in_one_passage_on_token_boundaries():
    spans = Spans(["On the Blue", "Danube, at Vienna. 在北京市"])
    assert [spans.holds(text) for text in ("danube at", "北京", "Blue Danube", "Vien", "the")] == [1, 1, 0, 0, 0]


@given(phrases, phrases, st.integers(0, 6), st.integers(0, 6))
def test_no_span_beats_the_ceiling(passage, reference, start, length):
    span = " ".join(passage.split()[start : start + length])
    assert token_f1(span, [reference]) <= Spans([passage]).f1_ceiling([reference]) <= 1
