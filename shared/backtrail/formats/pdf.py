"""A PDF's text as blocks, in the order in which it was typeset. A scan has none."""

import ctypes
import math
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pypdfium2
from pypdfium2 import raw

from backtrail.formats.blocks import Block, is_ended, joined, tidy

MAX_PAGES = 2000
_LOCK = threading.Lock()
"""PDFium may be used by one thread at a time."""
_BROKEN_WORD = "\x02\ufffe"
_BOLD_FONT = re.compile(r"bold|medi|black|heavy|semi|demi|cmbx|sfbx|-bd|TB$", re.IGNORECASE)
_ACCENTS = {"´": "\u0301", "`": "\u0300", "¨": "\u0308", "˜": "\u0303", "ˆ": "\u0302", "ˇ": "\u030c", "¸": "\u0327"}


@dataclass
class _Line:
    text: str
    page: int
    left: float
    right: float
    y: float
    size: float
    bold: bool


def pdf_blocks(content: bytes) -> list[Block]:
    with _LOCK:
        try:
            with pypdfium2.PdfDocument(content) as document:
                if len(document) > MAX_PAGES:
                    raise ValueError(f"a PDF may have {MAX_PAGES:,} pages")
                lines = [line for number in range(len(document)) for line in _lines(document[number], number)]
        except pypdfium2.PdfiumError as error:
            raise ValueError(f"cannot be read as a PDF, or needs a password: {error}") from error
    if not lines:
        raise ValueError("the PDF holds no text; if it is a scan, run OCR on it first")
    return _blocks(lines)


def _lines(page: pypdfium2.PdfPage, number: int) -> Iterator[_Line]:
    text_page = page.get_textpage()
    text = "".join(_character(raw.FPDFText_GetUnicode(text_page, at)) for at in range(text_page.count_chars()))
    for found in re.finditer(rf"\S[^\r\n{_BROKEN_WORD}]*(?<!\s)[{_BROKEN_WORD}]?", text):
        first, last = found.start(), found.end() - 1
        left, bottom, _, _ = text_page.get_charbox(first, loose=True)
        letters = [at for at in range(first, last + 1) if text[at].isalpha()] or [first]
        looks = [_look(text_page, letters[at]) for at in (0, len(letters) // 2, -1)]
        broken = "\u00ad" if text[last] in _BROKEN_WORD else ""
        if line := tidy(
            re.sub("([´`¨˜ˆˇ¸])([^\\W\\d_])", lambda m: m[2] + _ACCENTS[m[1]], found[0].rstrip(_BROKEN_WORD))
        ):
            right = text_page.get_charbox(last, loose=True)[2]
            size = sorted(size for size, _ in looks)[1]
            yield _Line(line + broken, number, left, right, bottom, size, all(bold for _, bold in looks))


def _character(code: int) -> str:
    return chr(code) if code < 0x110000 and not 0xD800 <= code <= 0xDFFF else "\ufffd"


def _look(text_page: pypdfium2.PdfTextPage, at: int) -> tuple[float, bool]:
    name, matrix = ctypes.create_string_buffer(128), raw.FS_MATRIX()
    raw.FPDFText_GetFontInfo(text_page, at, name, len(name), None)
    raw.FPDFText_GetMatrix(text_page, at, matrix)
    size = raw.FPDFText_GetFontSize(text_page, at) * math.hypot(matrix.c, matrix.d)
    return round(2 * size) / 2, bool(_BOLD_FONT.search(name.value.decode(errors="replace")))


def _blocks(lines: Sequence[_Line]) -> list[Block]:
    sizes = Counter[float]()
    for line in lines:
        sizes[line.size] += len(line.text)
    body = sizes.most_common(1)[0][0]
    lines = _without_margins(lines, body)
    blocks: list[Block] = []
    for group in _paragraphs(lines):
        text = ""
        for line in group:
            hyphen = "-" if line.text[0].isupper() else ""
            text = text[:-1] + hyphen + line.text if text.endswith("\u00ad") else joined(text, line.text)
        text, first = unicodedata.normalize("NFC", tidy(text)), group[0]
        stands_out = first.size > body + 0.5 or (first.bold and first.size >= body - 0.5) or _is_capitals(text)
        if stands_out and len(text) <= 200 and len(group) <= 3 and any(map(str.isalpha, text)):
            blocks.append(Block("heading", text, 100 - round(4 * first.size) - first.bold))
        else:
            blocks.append(Block("paragraph", text))
    return blocks


def _is_capitals(text: str) -> bool:
    return bool(re.fullmatch(r"(?:[IVX]+|\d+)\.? [A-Z][A-Z ,&-]{5,60}|REFERENCES|ABSTRACT", text))


def _without_margins(lines: Sequence[_Line], body: float) -> list[_Line]:
    """Without running heads and feet, page numbers and footnotes, all of which would break into a paragraph."""
    places = Counter((re.sub(r"\d+", "0", line.text), round(line.y / 3)) for line in lines)
    often = max(2, (lines[-1].page + 1) / 3)
    kept: list[_Line] = []
    in_footnote = False
    for line in lines:
        is_small = line.size < body - 0.5
        in_footnote = is_small and (
            in_footnote or bool(re.match(r"[\d*†‡]{1,2} ?[A-Za-z]", line.text) and line.y < 200)
        )
        running = places[re.sub(r"\d+", "0", line.text), round(line.y / 3)] >= often and (line.y < 90 or line.y > 700)
        if not (running or in_footnote or re.fullmatch(r"[-– ]*\d{1,4}[-– ]*", line.text)):
            kept.append(line)
    return kept


def _paragraphs(lines: Sequence[_Line]) -> Iterator[list[_Line]]:
    steps = Counter(round(a.y - b.y) for a, b in pairwise(lines) if 0 < a.y - b.y < 3 * a.size)
    spacing = steps.most_common(1)[0][0] if steps else 12
    group: list[_Line] = []
    for at, line in enumerate(lines):
        around = [other for other in lines[max(0, at - 6) : at + 6] if group and abs(other.left - group[-1].left) < 60]
        if group and _begins(line, group, spacing, max(other.right for other in around)):
            yield group
            group = []
        group.append(line)
    if group:
        yield group


def _begins(line: _Line, group: Sequence[_Line], spacing: float, margin: float) -> bool:
    last = group[-1]
    if last.text.endswith("\u00ad"):
        return False
    if (
        abs(line.size - last.size) > 0.5
        or line.bold != last.bold
        or (re.match(r"\[\d+\] [A-Z]", line.text) and is_ended(last.text))
    ):
        return True
    drop, shift = last.y - line.y, line.left - last.left
    if line.page != last.page or drop < -line.size:
        return is_ended(last.text) and last.right < margin - 2 * last.size
    if drop > max(1.25 * spacing, 1.45 * line.size):
        return True
    if last.bold or last.size > spacing:
        return bool(re.match(r"\d+(?:\.\d+)* ", line.text))
    # In prose the first line is indented, and in a list of references all the others are.
    moved = len(group) > 1 and abs(shift) > 0.5 * line.size and abs(line.left - group[1].left) > 0.5 * line.size
    short = last.right < margin - 2 * last.size
    return (
        (is_ended(last.text) and (moved or short)) or (moved and shift < 0) or (short and not last.text[-1].isascii())
    )
