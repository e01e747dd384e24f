"""Reading a draft: its sections, and whether it is whole. Writers and gates share these checks."""

import re
from dataclasses import dataclass

from backtrail.agent.transcript import Transcript
from backtrail.text.citations import without_citations
from backtrail.text.overlap import copied_share, grams, loops
from backtrail.text.words import words

MOSTLY_COPIED = 0.5
_HEADING = re.compile(r"#{1,6} +(.+)|\*\*([^*]{1,100})\*\*:?")
_ENDING = re.compile(r"[.!?。！？][\"'”’)*_]*$")


@dataclass(frozen=True)
class DraftSection:
    heading: str
    paragraphs: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.paragraphs)


def draft_sections(draft: str) -> list[DraftSection]:
    """The sections that hold any text. Text before the first heading has an empty one."""
    sections = [DraftSection("", [])]
    for line in filter(None, map(str.strip, draft.splitlines())):
        if heading := _HEADING.fullmatch(line):
            sections.append(DraftSection(heading[1] or heading[2], []))
        else:
            sections[-1].paragraphs.append(line)
    return [section for section in sections if section.paragraphs]


def draft_prose(draft: str) -> str:
    """Without headings and citations."""
    return without_citations("\n".join(section.text for section in draft_sections(draft)))


def draft_damage(draft: str) -> str | None:
    prose = draft_prose(draft)
    if not words(prose):
        return "the draft is empty"
    if not _ENDING.search(without_citations(draft).rstrip()):
        return "the draft is cut off"
    return "the draft repeats itself" if loops(prose) else None


def draft_copied_share(draft: str, transcript: Transcript) -> float:
    sources = grams(*(document.text for step in transcript.steps for document in step.shown))
    return copied_share(draft_prose(draft), sources)
