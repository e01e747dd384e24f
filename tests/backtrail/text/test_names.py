import pytest

from backtrail.records.anchor import Names
from backtrail.text.names import Mentions, unseen_names

TITLE = "Efficient Memory Management for Large Language Model Serving with PagedAttention"
NAMES = Names(titles=(TITLE, "Layer Normalization"), methods=("FastSpeech",), authors=("Müller",))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("efficient memory management in large language models serving", TITLE),
        ("fast-speech prosody", "FastSpeech"),
        ("muller pronoun translation", "Müller"),
        ("Devlin et al masked words", "Devlin"),
    ],
)
def test_a_name_is_found_however_it_is_spelled(text, found):
    assert unseen_names(text, NAMES, Mentions()) == [found]
    assert unseen_names(text, NAMES, Mentions(f"Results: {found}")) == []


@pytest.mark.parametrize("text", ["large language model serving", "layer normalization", "speech that is fast"])
def test_a_topic_is_not_a_name(text):
    assert unseen_names(text, NAMES, Mentions()) == []
