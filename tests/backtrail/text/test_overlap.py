from hypothesis import given
from hypothesis import strategies as st

from backtrail.text.overlap import copied_share, coverage, grams, loops, similarity
from backtrail.text.words import clip, terms

prose = st.lists(st.sampled_from(["cache", "Model", "trains", "the", "été", "索引", "42"]), max_size=40).map(" ".join)
NUMBERED = " ".join(f"w{n}" for n in range(20))


def test_copied_share_counts_words_in_long_runs_only():
    assert copied_share(f"{NUMBERED} " + "own " * 20, grams(NUMBERED.upper())) == 0.5
    assert copied_share("w0 w1 w2 w3 w4 w5 w6 other", grams(NUMBERED)) == 0


def test_a_repeated_sentence_is_a_loop_and_a_repeated_term_is_not():
    assert loops("The method is good and the method is fast. " * 4)
    assert not loops(" ".join(f"Paper w{n} studies large language models v{n} u{n}." for n in range(12)))


@given(prose, prose)
def test_shares_lie_between_zero_and_one(one, other):
    assert 0 <= copied_share(one, grams(other)) <= 1
    assert 0 <= coverage(terms(one), other) <= 1
    assert 0 <= similarity(one, other) == similarity(other, one) <= 1


@given(prose, st.integers(1, 60))
def test_clipping_respects_its_limit(text, limit):
    assert len(clip(text, limit)) <= limit
    assert text.startswith(clip(text, limit).removesuffix("…"))
