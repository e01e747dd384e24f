import pytest

from backtrail.text.support import best_sentences, claim_fault, claim_terms, is_stitched

SOURCE = "Caches are common. Our cache cuts latency by 31.0% on 1,200 jobs. The cache needs no training."


@pytest.mark.parametrize(
    ("claim", "fault"),
    [
        ("The cache cuts latency by 13%.", "the figure 13"),
        ("QuickCache cuts latency.", "the name QuickCache"),
        ("The cache does not cut latency.", "denies"),
    ],
)
def test_a_changed_figure_name_or_polarity_is_a_fault(claim, fault):
    assert fault in claim_fault(claim, SOURCE)


@pytest.mark.parametrize(
    "claim", ["It cuts latency by 31% on 1200 jobs.", "The cache does not need training.", "It helps in NLP."]
)
def test_a_faithful_claim_has_no_fault(claim):
    assert claim_fault(claim, SOURCE) is None


def test_the_passage_is_the_sentences_that_hold_the_claim():
    assert best_sentences(claim_terms("They propose cutting latency"), SOURCE, 3) == [
        "Our cache cuts latency by 31.0% on 1,200 jobs."
    ]


def test_phrases_from_sentences_that_stand_apart_are_stitched():
    parts = ["The cache keeps the most recent pages in memory", "It is small", "The disk is written only once a night"]
    source, claim = ". ".join(parts) + ".", "The cache keeps the most recent pages and is written only once a night"
    assert is_stitched(claim, source)
    assert not is_stitched(claim, source.replace("It is small. ", ""))
    assert not is_stitched(f"{parts[0]} all day long, every day", source)
