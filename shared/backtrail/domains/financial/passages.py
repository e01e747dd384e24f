"""The rest of a filing as passages that the agent can open whole. A table keeps its caption, unit and head."""

import re
from collections.abc import Iterator, Sequence

from backtrail.domains.financial.items import Rest
from backtrail.formats.blocks import Block
from backtrail.records.document import Document
from backtrail.text.sentences import sentences
from backtrail.text.tables import head_and_body, unit_of
from backtrail.text.words import clip

PASSAGE_CHARACTERS = 1000
"""What `open` shows in the smallest context."""
_NOTE = re.compile(r"(?:note \d+|\(?\d{1,2}[.)] [A-Z])", re.IGNORECASE)
_STANDING_UNIT = re.compile(
    r"(?i)\((?:[^()]{0,40} )?in (?:thousands|millions|billions)[^()]{0,120}\)|^amounts in \w+ions.{0,80}"
)
_LEAST_CHARACTERS = 40


def passages(rest: Rest) -> tuple[Document, ...]:
    found = (passage for name, blocks in rest for passage in _stretch(name, blocks))
    return tuple(Document(id=f"p{n}", title=clip(title, 140), text=text) for n, (title, text) in enumerate(found, 1))


def _stretch(name: str, blocks: Sequence[Block]) -> Iterator[tuple[str, str]]:
    note = heading = standing_unit = ""
    prose: list[str] = []
    for at, block in enumerate((*blocks, Block("heading"))):
        title = ": ".join(dict.fromkeys(filter(None, (note or name, heading))))
        if block.kind == "paragraph":
            prose += [block.text] if len(block.text) <= PASSAGE_CHARACTERS else sentences(block.text)
            # Notes often give one unit at their start, for all of their tables.
            if len(block.text) < 200 and (unit := _STANDING_UNIT.search(block.text)) and "Notes" in heading.title():
                standing_unit = unit[0]
            continue
        yield from ((title, text) for text in _packed(prose, " ") if len(text) >= _LEAST_CHARACTERS)
        prose = []
        if block.kind == "table":
            yield from (
                (f"{title} (table)", text) for text in _table(block.text, blocks[max(0, at - 3) : at], standing_unit)
            )
        elif _NOTE.match(block.text):
            note, heading = block.text, ""
        else:
            heading, note = block.text, "" if block.text.isupper() and not note.isupper() else note


def _table(text: str, before: Sequence[Block], standing_unit: str) -> Iterator[str]:
    above = [block.text for block in before if block.kind != "table"]
    lead = sentences(before[-1].text)[-1] if before and before[-1].kind == "paragraph" else ""
    caption = clip(lead, 200) if lead.endswith(":") or unit_of(lead) else ""
    head, body = head_and_body(text)
    if not unit_of(" ".join([caption, text])):
        unit = next((clip(line, 120) for line in reversed(above) if len(line) < 200 and unit_of(line)), standing_unit)
        caption = f"{caption} {unit}".strip()
    elif not unit_of(" ".join([caption, *head])):
        caption = f"{caption} (in {unit_of(text)}s)".strip()
    top = "\n".join(filter(None, [caption, *head]))
    for rows in _packed(body, "\n", max(PASSAGE_CHARACTERS - len(top) - 1, 300)) if body else [""]:
        yield f"{top}\n{rows}".strip()


def _packed(parts: Sequence[str], between: str, most: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    held = ""
    for part in parts:
        if held and len(held) + len(part) >= most:
            yield held
            held = ""
        held = f"{held}{between}{part}" if held else part
    if held:
        yield held
