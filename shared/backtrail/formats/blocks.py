"""A document as headings, paragraphs and tables, whatever its file was."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from charset_normalizer import from_bytes

from backtrail.text.chinese import HAN
from backtrail.text.words import one_line

MAX_HEADING_CHARACTERS = 160
_ENCODINGS = ["ascii", "utf_8", "utf_16", "gb18030", "cp1252"]
_CONTROLS = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\ufeff]")
_PAGE_NUMBER = re.compile(r"(?:page )?[-–— ]*(?:[A-Z]{1,2}-)?\d{1,3}[-–— ]*|第 ?\d+ ?页.{0,10}", re.IGNORECASE)
_ENDED = re.compile(r"""[.!?:;。！？：；]["'”’)）\]\d]*$""")
_BETWEEN_HAN = re.compile(rf"(?<=[{HAN}，。；：、（）《》]) (?=[{HAN}，。；：、（）《》\d])|(?<=\d) (?=[{HAN}])")
_LEAST_PAGES = 4
LINK = re.compile("\ue003([^\ue003-\ue005]*)\ue004([^\ue003-\ue005]*)\ue005")


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "paragraph", "table", "page"]
    text: str = ""
    """A table's is its rows, one a line, with `|` between the cells."""
    level: int = 0
    """Of a heading. The lower, the more it stands out."""


def decoded(content: bytes) -> str:
    """Bytes that are valid UTF-8 are that, however odd their text looks."""
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100.0)
    if (best := min(readings, key=lambda found: "utf_8" not in found.could_be_from_charset, default=None)) is None:
        raise ValueError("is not text; save it as UTF-8")
    return unicodedata.normalize("NFC", str(best)).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    return one_line(_CONTROLS.sub("", text))


def joined(first: str, second: str) -> str:
    """Two lines of one paragraph. Chinese has no space where a line breaks."""
    return first[:-1] + _BETWEEN_HAN.sub("", f"{first[-1:]} {second[:1]}") + second[1:] if first else second


def is_ended(text: str) -> bool:
    return bool(_ENDED.search(text[-12:]))


def without_furniture(blocks: Sequence[Block]) -> list[Block]:
    """Without page numbers and running heads, and with paragraphs that a page's end had cut made whole."""
    breaks = [at for at, block in enumerate(blocks) if block.kind == "page"]
    margins = {near for at in breaks for near in range(max(0, at - 3), min(len(blocks), at + 4))}
    shapes = {at: re.sub(r"\d+", "0", blocks[at].text) for at in margins if len(blocks[at].text) < 120}
    counts, texts = Counter(shapes.values()), Counter(blocks[at].text for at in shapes)
    kept: list[Block] = []
    seen: set[str] = set()
    cut = False
    for at, block in enumerate(blocks):
        # A heading that is repeated on each page of its section is a heading the first time.
        repeated = texts[block.text] >= _LEAST_PAGES and (block.text in seen or texts[block.text] > len(breaks) / 2)
        running = at in shapes and (repeated or counts[shapes[at]] >= max(_LEAST_PAGES, len(breaks) / 3))
        running |= block.kind == "heading" and bool(re.search(r"(?i)\(cont(?:inued|'d|\.)\)$", block.text))
        seen.add(block.text if at in shapes else "")
        if block.kind == "page" or (at in shapes and _PAGE_NUMBER.fullmatch(block.text)) or running:
            cut = True
            continue
        last = kept[-1] if kept else block
        if (
            cut
            and kept
            and last.kind == block.kind == "paragraph"
            and not is_ended(last.text)
            and _goes_on(last, block)
        ):
            kept[-1] = replace(last, text=joined(last.text, block.text))
        else:
            kept.append(block)
        cut = False
    return kept


def _goes_on(last: Block, block: Block) -> bool:
    return block.text[0].islower() or (len(last.text) > 100 and block.text[0].isalnum())


def link_mark(label: str, address: str) -> str:
    """Stands after a link's text, for a reader that takes links as citations. See `LINK`."""
    return f"\ue003{tidy(label)}\ue004{''.join(address.split())}\ue005"
