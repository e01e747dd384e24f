"""Where a long document is cut into passages."""

import re
from collections.abc import Iterator

from backtrail.text.chinese import has_han

PASSAGE_CHARACTERS = 1500
"""A third of this for Chinese. A text of up to twice as much, such as any abstract, stays whole."""
_BREAKS = [re.compile(pattern, re.DOTALL) for pattern in (r".*(?:[.!?][\"'”)]? |[。！？\n])", r".*[\s，；]")]


def spans(text: str) -> Iterator[tuple[int, int]]:
    """They follow each other and cover the text. Each ends at a sentence's end if it can, or else at a word's."""
    size, start = PASSAGE_CHARACTERS // (3 if has_han(text) else 1), 0
    if len(text) > 2 * size:
        while len(text) - start > size * 1.25:
            found = (pattern.match(text, start + size // 2, start + size) for pattern in _BREAKS)
            end = next((match.end() for match in found if match), start + size)
            yield start, end
            start = end
    yield start, len(text)
