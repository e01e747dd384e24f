"""Cutting a long text at its own headings into artifacts of a size that any model can take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from backtrail.formats.blocks import Block
from backtrail.records.artifact import Section
from backtrail.text.chinese import has_han
from backtrail.text.sentences import sentences

MOST_SECTIONS = 4
"""As many as a task has themes."""


@dataclass
class _Section:
    headings: list[str]
    level: int
    texts: list[str] = field(default_factory=list)
    words: int = 0


def word_count(text: str) -> int:
    return len(text) // 2 if has_han(text) else len(text.replace("|", " ").split())


def split_parts(blocks: Sequence[Block], most_words: int) -> list[tuple[Section, ...]]:
    """No text is lost. A heading that has only another under it stands at the start of that one's text."""
    parts: list[list[_Section]] = [[]]
    for section in _sections(blocks, most_words):
        part = parts[-1]
        held = sum(other.words for other in part)
        new_subject = part and section.level < max(other.level for other in part) and held > most_words / 3
        is_full = held + section.words > most_words or (len(part) >= MOST_SECTIONS and held > most_words / 6)
        parts += [[]] if part and (is_full or new_subject) else []
        parts[-1].append(section)
    if len(parts) > 1 and sum(section.words for section in parts[-1]) < most_words / 15:
        parts[-2:] = [parts[-2] + parts[-1]]
    return [
        tuple(
            Section(heading=s.headings[-1] if s.headings else None, text="\n\n".join([*s.headings[:-1], *s.texts]))
            for s in part
        )
        for part in parts
        if part
    ]


def _sections(blocks: Sequence[Block], most_words: int) -> Iterator[_Section]:
    section = _Section([], 0)
    for block in blocks:
        if block.kind == "heading":
            if section.texts:
                yield section
                section = _Section([], block.level)
            section.headings.append(block.text)
            continue
        for text in _pieces(block, most_words):
            if section.texts and section.words + word_count(text) > most_words:
                yield section
                section = _Section(section.headings[-1:], section.level)
            section.texts.append(text)
            section.words += word_count(text)
    if section.texts:
        yield section


def _pieces(block: Block, most_words: int) -> list[str]:
    return [block.text] if word_count(block.text) <= most_words or block.kind == "table" else sentences(block.text)
