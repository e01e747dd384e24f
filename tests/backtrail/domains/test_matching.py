import pytest

from backtrail.domains.scientific.matching import best_match
from backtrail.records.artifact import Reference
from backtrail.records.document import Document

TITLE = "FastSpeech: Fast, Robust and Controllable Text to Speech"
PAPER = Document(id="p", title=TITLE, text="", authors=("Yi Ren",), date="2019")


@pytest.mark.parametrize(
    ("title", "matches"),
    [
        ("Fastspeech: fast, robust & controllable text-to-speech.", True),
        ("Fast, Robust and Controllable Text to Speech", True),
        ("FastSpeech: Fast, Robust and Controlable Text to Speech", True),
        ("FastSpeech 2: Fast, Robust and Controllable Text to Speech", False),
        ("FastSpeech++: Fast, Robust and Controllable Text to Speech", False),
        ("FastSpeech: Fast, Robust and Controllable Speech to Text", False),
        ("FastSpeech", False),
    ],
)
def test_spellings_match_and_sequels_do_not(title, matches):
    assert (best_match(Reference(title=title, authors=("Yi Ren",), year=2019), [PAPER]) == PAPER) == matches


def test_a_short_title_by_other_authors_is_another_paper():
    book = Document(id="b", title="Deep Learning", text="", authors=("Ian Goodfellow",))
    assert best_match(Reference(title="Deep learning", authors=("Yann LeCun",)), [book]) is None
    assert best_match(Reference(title="Deep learning"), [book]) == book
