"""Plain text as blocks: hard-wrapped or not, with tables drawn in spaces, and EDGAR's old tags."""

import re
from collections.abc import Iterator

from backtrail.formats.blocks import Block, is_ended, joined, tidy, without_furniture
from backtrail.text.words import STOP_WORDS

_MARKED = re.compile(r"<(TABLE)>(.*?)(?:</TABLE>|\Z)|<PAGE>[^\n]*|\f", re.DOTALL | re.IGNORECASE)
_LAYOUT_TAG = re.compile(r"</?(?:CAPTION|S|C|FN|F\d+)>", re.IGNORECASE)
_RULE = re.compile(r"[-=_*\s]*")
_GAP = re.compile(r"(?: ?\.){3,} *|\s*\t\s*| {2,}|(?<=[\d)%]) ?(?=[$(]+ *\d)")
_FIGURE = re.compile(r"\$? ?\(?\$? ?[\d,.]*\d%?\)?%?|-+|NM")
_WRAP_CHARACTERS = 140


def plain_blocks(text: str) -> list[Block]:
    blocks, at = list[Block](), 0
    for mark in _MARKED.finditer(text):
        blocks += _untagged(text[at : mark.start()])
        blocks += _table(mark[2].splitlines()) if mark[1] else [Block("page")]
        at = mark.end()
    return without_furniture([*blocks, *_untagged(text[at:])])


def _untagged(text: str) -> Iterator[Block]:
    for chunk in re.split(r"\n[ \t]*(?:\n[ \t]*)*\n", text):
        lines = [line for line in chunk.splitlines() if not _RULE.fullmatch(line)]
        if sum(map(_is_row, lines)) >= max(1, len(lines) / 4):
            yield from _table(lines)
        elif any(len(line) > _WRAP_CHARACTERS for line in lines):
            yield from (block for line in lines for block in _prose([line]))
        elif lines:
            yield from _prose(lines)


def _prose(lines: list[str]) -> Iterator[Block]:
    lines = [tidied for line in lines if (tidied := tidy(line))]
    if len(lines) > 2 and len(lines[0]) < 0.7 * len(lines[1]) and _is_title(lines[0]) and lines[1][0].isupper():
        yield from _prose(lines[:1])
        lines = lines[1:]
    text = ""
    for line in lines:
        text = text + line if text.endswith("-") and line[0].islower() else joined(text, line)
    if text:
        is_title = len(lines) <= 2 and _is_title(text)
        yield Block("heading", text, 2 - text.isupper()) if is_title else Block("paragraph", text)


def _is_title(text: str) -> bool:
    """In capitals, or with most of its words capitalised."""
    content = [word for word in text.split() if word[0].isalpha() and word.lower() not in STOP_WORDS]
    numbered = re.match(r"(?:\d+(?:\.\d+)*\.?|[IVX]+\.) [A-Z]", text)
    capitals = sum(word[0].isupper() for word in content)
    fits = numbered or capitals > 0.6 * len(content) or (capitals and len(text.split()) <= 3)
    return bool(content and fits) and len(text) <= 110 and not is_ended(text) and text[0] not in "(["


def _cells(line: str) -> list[str]:
    line = re.sub(r"\$\s+", "$", _LAYOUT_TAG.sub("", line)).strip()
    return [cell for part in _GAP.split(line) if (cell := tidy(part).replace("|", "/"))]


def _is_row(line: str) -> bool:
    cells = _cells(line) if len(line) <= 2 * _WRAP_CHARACTERS else []
    return sum(bool(_FIGURE.fullmatch(cell)) for cell in cells[1:]) >= 2


def _table(lines: list[str]) -> list[Block]:
    """Tabs and spaces do not say where a short row's cells stand, so such a row keeps only their order."""
    rows: list[list[str]] = []
    for cells in (_cells(line) for line in lines if not _RULE.fullmatch(line) and len(line) < 1000):
        # A label that is wrapped goes on in lower case.
        if cells and rows and len(rows[-1]) == 1 and cells[0][0].islower():
            cells[0] = f"{rows.pop()[0]} {cells[0]}"
        if cells:
            rows.append(["", *cells] if _FIGURE.fullmatch(cells[0]) else cells)
    return [Block("table", "\n".join(f"| {' | '.join(row)} |" for row in rows))] if rows else []
