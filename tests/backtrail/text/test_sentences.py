from hypothesis import given
from hypothesis import strategies as st

from backtrail.text.citations import cited_ids, without_citations
from backtrail.text.sentences import sentences


def test_abbreviations_and_decimals_do_not_end_a_sentence():
    text = "Wu et al. [a] gain 2.5 points, e.g. in Fig. 3. It is fast."
    assert sentences(text) == ["Wu et al. [a] gain 2.5 points, e.g. in Fig. 3.", "It is fast."]


def test_a_citation_after_the_full_stop_stays_with_its_sentence():
    assert sentences("It is fast. [a] [b] It is small.") == ["It is fast. [a] [b]", "It is small."]


def test_an_unclosed_bracket_hides_no_sentence():
    assert len(sentences("One (thing. Two things. Three.")) == 3


def test_chinese_sentences_need_no_space():
    assert sentences("第一句。第二句！") == ["第一句。", "第二句！"]


@given(st.text('ab AB.!?[]()"\n。', max_size=80))
def test_splitting_loses_nothing_but_white_space(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@given(st.lists(st.from_regex(r"[a-z0-9:./_-]{1,12}", fullmatch=True), min_size=1, max_size=5, unique=True))
def test_citations_are_read_back_in_either_form(ids):
    for cited in (f"[{', '.join(ids)}]", "".join(f"[{one}]" for one in ids)):
        assert cited_ids(f"It works {cited}.") == ids
        assert without_citations(f"It works {cited}.") == "It works."


def test_a_known_id_may_hold_a_comma():
    assert cited_ids("See [Paris, Texas].", {"Paris, Texas"}) == ["Paris, Texas"]
