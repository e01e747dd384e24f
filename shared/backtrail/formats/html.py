"""HTML as blocks. Filings and word processors rarely use heading tags, so a short line that is all bold is one too."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from lxml import etree

from backtrail.formats.blocks import MAX_HEADING_CHARACTERS, Block, link_mark, tidy, without_furniture
from backtrail.formats.grid import Cell, table_blocks
from backtrail.formats.plain import plain_blocks

MAX_DEPTH = 400
_MAX_SPAN = 100
_SKIPPED = {"script", "style", "head", "nav", "noscript", "template", "svg", "ix:header"}
_BLOCK_TAGS = "p div li ul ol dl dt dd pre blockquote center section article h1 h2 h3 h4 h5 h6 hr caption tr body"
_BLOCKS = frozenset(_BLOCK_TAGS.split())
_TAG_STYLES = {"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "u": "underline"}
_SIZE = re.compile(r"font(?:-size)?:[^;]*?(\d+(?:\.\d+)?)p([tx])")
_BOLD = re.compile(r"font(?:-weight)?:[^;]*(?:bold|[6-9]00)")
_PAGE_BREAK = re.compile(r"break-(?:before|after): ?(?:always|page)")


class _Look(NamedTuple):
    bold: bool = False
    italic: bool = False
    underline: bool = False
    size: float = 10.0


@dataclass
class _Reader:
    links: bool
    blocks: list[Block] = field(default_factory=list)
    runs: list[tuple[str, _Look]] = field(default_factory=list)

    def read(self, node: etree._Element, look: _Look, depth: int) -> None:
        tag, style = node.tag if isinstance(node.tag, str) else "script", (node.get("style") or "").lower()
        if tag in _SKIPPED or _is_hidden(style):
            return
        if depth > MAX_DEPTH:
            raise ValueError(f"HTML is nested more than {MAX_DEPTH} deep")
        if tag == "hr" or ("break-" in style and _PAGE_BREAK.search(style)):
            self.flush()
            self.blocks.append(Block("page"))
        if tag == "table" and self._table(node):
            return
        if tag in _BLOCKS or (tag == "br" and not (self.runs and self.runs[-1][0].strip())):
            self.flush()
        look = _styled(look, tag, style)
        self.runs.append((" " if tag in ("br", "td", "th") else "", look))
        if tag == "pre":
            self.blocks += plain_blocks(_text(node))
            return
        self.runs.append((node.text or "", look))
        for child in node:
            self.read(child, look, depth + 1)
            self.runs.append((child.tail or "", look))
        if self.links and tag == "a" and (address := node.get("href") or "").startswith("http"):
            self.runs.append((link_mark(_text(node), address), look))
        if tag in _BLOCKS:
            self.flush(int(tag[1]) if tag[0] == "h" and tag[1].isdigit() else None)

    def flush(self, level: int | None = None) -> None:
        runs, self.runs = self.runs, []
        if not (text := tidy("".join(text for text, _ in runs))):
            return
        looks = [look for text, look in runs if any(map(str.isalpha, text))]
        marked = looks and all(look.bold or look.italic or look.underline or look.size > 11.5 for look in looks)
        marked = marked or (text.isupper() and len(text) > 5 and not text.endswith("."))
        sentence = text.endswith(".") and len(text.split()) > 12
        if (
            level is None
            and marked
            and looks
            and len(text) <= MAX_HEADING_CHARACTERS
            and not sentence
            and text[0] not in "(["
        ):
            look = looks[0]
            level = 200 - round(8 * look.size) - 4 * look.bold - 2 * text.isupper() - look.underline + look.italic
        self.blocks.append(Block("paragraph", text) if level is None else Block("heading", text, level))

    def _table(self, node: etree._Element) -> bool:
        """False for one that only lays text out, which is then read like any other element."""
        if node.find(".//table") is not None:
            return False
        rows, covered = [], dict[int, list[tuple[int, int]]]()
        for number, row in enumerate(node.iter("tr")):
            cells, at, above = [], 0, dict(covered.pop(number, ()))
            for cell in row.iterchildren("td", "th"):
                while at in above:
                    at = above[at]
                end = at + _span(cell.get("colspan"))
                for below in range(1, _span(cell.get("rowspan"))):
                    covered.setdefault(number + below, []).append((at, end))
                if not _is_hidden(cell.get("style") or ""):
                    cells.append(Cell(at, end, tidy(_text(cell)) if len(cell) or cell.text else ""))
                    at = end
            rows.append(cells)
        blocks = table_blocks(rows)
        if is_table := bool(blocks) and blocks[0].kind == "table":
            self.flush()
            self.blocks += blocks
        return is_table


def parse_html(text: str) -> etree._Element:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, no_network=True)
    root = etree.fromstring(text.encode() or b" ", parser)
    if root is None:
        raise ValueError("is empty")
    return root


def html_blocks(root: etree._Element, links: bool = False) -> list[Block]:
    reader = _Reader(links)
    reader.read(root, _Look(), 0)
    reader.flush()
    return without_furniture(reader.blocks)


def _text(node: etree._Element) -> str:
    parts = []
    for event, part in etree.iterwalk(node, events=("start", "end")):
        if event == "start":
            parts += [" " if part.tag in _BLOCKS or part.tag == "br" else "", part.text or ""]
        elif part is not node:
            parts.append(part.tail or "")
    return "".join(parts)


def _span(text: str | None) -> int:
    return max(1, min(int(text), _MAX_SPAN)) if text and text.isdecimal() and len(text) < 6 else 1


def _is_hidden(style: str) -> bool:
    return "none" in style and "display:none" in style.replace(" ", "")


@lru_cache(maxsize=4096)
def _styled(look: _Look, tag: str, style: str) -> _Look:
    changes: dict[str, object] = {_TAG_STYLES[tag]: True} if tag in _TAG_STYLES else {}
    if "font-weight" in style or _BOLD.search(style):
        changes["bold"] = bool(_BOLD.search(style))
    changes |= {name: True for name in ("italic", "underline") if name in style}
    if size := _SIZE.search(style):
        changes["size"] = min(float(size[1]) * (0.75 if size[2] == "x" else 1), 20.0)
    return look._replace(**changes)  # type: ignore[arg-type]
