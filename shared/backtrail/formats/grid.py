"""A table's cells as rows of text. Typeset tables pad with empty cells, and put `$`, `)` and `%` in cells apart."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.formats.blocks import Block

_LEADS = {"$", "(", "$(", "$ (", "€", "£", "¥"}
_TRAILS = {")", "%", ")%", "%)", ") %", "% )", "pts", "bps"}
_PROSE_CHARACTERS = 200


class Cell(NamedTuple):
    start: int
    end: int
    text: str


def table_blocks(rows: Sequence[Sequence[Cell]]) -> list[Block]:
    """A table that only lays out a list or a heading gives paragraphs."""
    filled = [cells for row in rows if (cells := _merged(row))]
    widest = max(map(len, filled), default=0)
    bulleted = (
        widest == 2 and all(len(row) == 1 or len(row[0].text) <= 4 for row in filled) and not _has_figures(filled)
    )
    prose = widest == 2 and any(len(cell.text) > _PROSE_CHARACTERS for row in filled for cell in row)
    if widest < 2 or len(filled) < 2 or bulleted or prose:
        return [Block("paragraph", " ".join(cell.text for cell in row)) for row in filled]
    # The fewest places such that every cell covers one are the columns that a reader sees.
    columns: list[int] = []
    for cell in sorted((cell for row in filled for cell in row), key=lambda cell: cell.end):
        if not columns or columns[-1] < cell.start:
            columns.append(cell.end - 1)
    lines = []
    for row in filled:
        texts = [""] * len(columns)
        for cell in row:
            first, last = bisect_left(columns, cell.start), bisect_left(columns, cell.end)
            # A heading over several columns belongs to each. A label or a figure belongs to one.
            spans = first and len(cell.text) < 60 and not _is_figure(cell.text)
            for at in range(first, last if spans else first + 1):
                texts[at] = cell.text.replace("|", "/")
        lines.append(f"| {' | '.join(texts)} |")
    return [Block("table", "\n".join(lines))]


def _merged(row: Sequence[Cell]) -> list[Cell]:
    cells: list[Cell] = []
    for cell in row:
        if cells and cell.text and (cell.text in _TRAILS or cells[-1].text in _LEADS):
            space = " " if cell.text.isalpha() else ""
            cells[-1] = Cell(cells[-1].start, cell.end, cells[-1].text + space + cell.text)
        elif cell.text:
            cells.append(cell)
    return cells


def _is_figure(text: str) -> bool:
    digits = text.strip("$€£¥()%-–— ")
    is_year = len(text) == 4 and text[:2] in ("19", "20")
    return not is_year and (not digits or digits.replace(",", "").replace(".", "").isdigit())


def _has_figures(rows: Sequence[Sequence[Cell]]) -> bool:
    return any(_is_figure(cell.text) for row in rows for cell in row[1:])
