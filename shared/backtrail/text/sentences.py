"""Sentences of scholarly prose.

General splitters let one unclosed bracket swallow the sentences after it, which would hide claims from the
verifier, and they give a citation that follows a full stop to the next sentence.
"""

import re

# It opens with one class of characters, which lets the engine skip to each of them.
_END = re.compile(
    r"[.!?。！？\n]"
    r"""(?:(?<=[.!?])["'”’)]{0,2}(?: ?\[[^\[\]\n]{1,200}\]){0,20}(?=\s|$)"""
    r"""|(?<=[。！？])["”）]?(?: ?\[[^\[\]\n]{1,200}\]){0,20}|(?<=\n))"""
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:al|e\.g|i\.e|vs|cf|resp|approx|w\.r\.t|a\.k\.a|Figs?|Eqs?|Sec|Tab|No|Dr|Prof|Inc|U\.S)"
    r"|(?:^|[\s(.])[A-Z])$"
)


def sentences(text: str) -> list[str]:
    """A line break always ends a sentence. No character but white space is lost."""
    found, start = [], 0
    for end in _END.finditer(text):
        if end[0][0] == "." and _ABBREVIATION.search(text, max(0, end.start() - 8), end.start()):
            continue
        found.append(text[start : end.end()].strip())
        start = end.end()
    found.append(text[start:].strip())
    return [sentence for sentence in found if sentence]
