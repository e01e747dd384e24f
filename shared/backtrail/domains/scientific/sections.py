"""Splitting a related-work section at its own headings."""

import re
from collections import Counter

from backtrail.records.artifact import Section
from backtrail.text.words import STOP_WORDS, one_line

_MARKED = re.compile(r"(#{1,6}) (.*)")
_NUMBER = re.compile(r"\d+(?:\.\d+)*\.? ")
_RUN_IN = re.compile(r"(?:\*\*([^*]{3,80})\*\*|([^.:()\[\]]{3,80})[.:]) (?=\S)")
_WHOLE = re.compile(r"(?:background and )?(?:related|prior|previous) works?|background|literature review", re.I)


def split_sections(text: str, guess_headings: bool) -> tuple[Section, ...]:
    """Under headings, a section runs to the next heading. With none, each paragraph is a section."""
    blocks: list[tuple[str | None, list[str]]] = [(None, [])]
    for paragraph in _at_one_level(_paragraphs(text)):
        heading, body = _heading(paragraph, guess_headings)
        if heading and not _WHOLE.fullmatch(heading):
            blocks.append((heading, []))
        if body:
            blocks[-1][1].append(body)
    if len(blocks) == 1:
        return tuple(Section(heading=None, text=paragraph) for paragraph in blocks[0][1])
    return tuple(Section(heading=heading, text="\n\n".join(body)) for heading, body in blocks if body)


def _paragraphs(text: str) -> list[str]:
    """Lines, with those joined that a hard wrap has broken in mid-sentence."""
    paragraphs: list[list[str]] = []
    wrapped = False
    for line in map(one_line, text.splitlines()):
        if line and wrapped and not _MARKED.fullmatch(line):
            paragraphs[-1].append(line)
        elif line:
            paragraphs.append([line])
        wrapped = len(line) > 50 and line[-1] not in ".!?" and not _MARKED.fullmatch(line)
    return [" ".join(lines) for lines in paragraphs]


def _at_one_level(paragraphs: list[str]) -> list[str]:
    """The themes are the headings of the highest level that has several. Lower ones become plain text."""
    marks = [_MARKED.fullmatch(paragraph) for paragraph in paragraphs]
    levels = Counter(len(mark[1]) for mark in marks if mark)
    top = min((level for level, count in levels.items() if count > 1), default=6)
    return [
        f"({_tidy(mark[2])})" if mark and len(mark[1]) > top else paragraph
        for paragraph, mark in zip(paragraphs, marks, strict=True)
    ]


def _heading(paragraph: str, guess: bool) -> tuple[str | None, str]:
    if marked := _MARKED.fullmatch(paragraph):
        return _tidy(marked[2]), ""
    if not guess:
        return None, paragraph.lstrip(".: ")
    if len(paragraph) <= 80 and _is_title(_tidy(paragraph)):
        return _tidy(paragraph), ""
    if (run_in := _RUN_IN.match(paragraph)) and (run_in[1] or _is_title(run_in[2])):
        return _tidy(run_in[1] or run_in[2]), paragraph[run_in.end() :]
    return None, paragraph


def _tidy(heading: str) -> str:
    number = _NUMBER.match(heading)
    return heading[number.end() if number else 0 :].strip(" .:*")


def _is_title(text: str) -> bool:
    content = [word for word in text.split() if word not in STOP_WORDS]
    if not content or re.search(r"\bet al|[(\[]", text):
        return False
    return content[0][0].isupper() and (len(text.split()) <= 2 or not any(w[0].islower() for w in content))
