import re

from hypothesis import given
from hypothesis import strategies as st

from backtrail.text.markup import inert

PIECES = ["<", ">", "/", "|", " ", "\n", "a", "im_end", "tool_response", "<|im_end|>", "[INST]", "Observation:"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_can_end_a_turn_or_forge_a_result(text):
    safe = inert(text)
    assert not re.search(r"</?tool_response>|<\|im_end\|>|\[INST\]|(?m:^Observation:)", safe)
    assert inert(safe) == safe


def test_mathematics_is_left_alone():
    assert inert("if a < b and p<0.05 then c > d") == "if a < b and p<0.05 then c > d"
