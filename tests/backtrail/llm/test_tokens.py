from hypothesis import given
from hypothesis import strategies as st

from backtrail.llm.tokens import clip_tokens, estimate_tokens


@given(st.text(max_size=200), st.integers(0, 100))
def test_clipped_text_fits_and_is_a_start_of_the_text(text, tokens):
    clipped = clip_tokens(text, tokens)
    assert estimate_tokens(clipped) <= tokens
    assert text.startswith(clipped)
    assert clipped == text or estimate_tokens(text) > tokens
