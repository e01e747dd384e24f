"""A DOCX file as blocks. Tracked insertions are read, and deletions are not."""

import io
import re
import zipfile
import zlib

from lxml import etree

from backtrail.formats.blocks import MAX_HEADING_CHARACTERS, Block, is_ended, link_mark, tidy
from backtrail.formats.grid import Cell, table_blocks
from backtrail.formats.xml import parse_xml

MAX_PART_BYTES = 128 * 2**20


def docx_blocks(content: bytes, links: bool = False) -> list[Block]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as package:
            parts = {
                name: _part(package, f"word/{name}")
                for name in ("document.xml", "styles.xml", "numbering.xml", "footnotes.xml", "_rels/document.xml.rels")
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError("cannot be read as DOCX; it may be an older .doc, or need a password") from error
    if (body := parts["document.xml"].find("body")) is None:
        raise ValueError("holds no Word document")
    return _Reader(parts, links).blocks(body)


def _part(package: zipfile.ZipFile, name: str) -> etree._Element:
    if name not in package.namelist():
        return etree.Element("absent")
    if package.getinfo(name).file_size > MAX_PART_BYTES:
        raise ValueError(f"its text may take {MAX_PART_BYTES >> 20} MiB")
    return parse_xml(package.read(name))


class _Reader:
    def __init__(self, parts: dict[str, etree._Element], links: bool) -> None:
        self._links = links
        self._styles = {style.get("styleId"): _value(style, "name").lower() for style in parts["styles.xml"]}
        self._targets = {entry.get("Id"): entry.get("Target", "") for entry in parts["_rels/document.xml.rels"]}
        self._notes = {note.get("id"): note for note in parts["footnotes.xml"]}
        numbering = parts["numbering.xml"]
        counted = {a.get("abstractNumId") for a in numbering.iter("abstractNum") if _value(a, "lvl/numFmt") != "bullet"}
        self._numbers = {n.get("numId"): 0 for n in numbering.iter("num") if _value(n, "abstractNumId") in counted}

    def blocks(self, parent: etree._Element) -> list[Block]:
        blocks = []
        for node in parent:
            if node.tag == "p":
                blocks += self._paragraph(node)
            elif node.tag == "tbl":
                blocks += table_blocks([self._cells(row) for row in node.iterchildren("tr")])
            elif node.tag in ("sdt", "sdtContent", "ins"):
                blocks += self.blocks(node)
        return blocks

    def _cells(self, row: etree._Element) -> list[Cell]:
        cells: list[Cell] = []
        for cell in row.iterchildren("tc"):
            start, span = cells[-1].end if cells else 0, _value(cell, "tcPr/gridSpan")
            text = " ".join(self._text(paragraph) for paragraph in cell.iter("p"))
            cells.append(Cell(start, start + (int(span) if span.isdecimal() else 1), tidy(text)))
        return cells

    def _paragraph(self, node: etree._Element) -> list[Block]:
        style, text = self._styles.get(_value(node, "pPr/pStyle"), ""), self._text(node)
        runs = [run for run in node.iter("r") if (run.findtext("t") or "").strip()]
        if not tidy(text) or style.startswith("toc"):
            return []
        if named := re.fullmatch(r"heading (\d)|title", style):
            return [Block("heading", tidy(text), int(named[1] or 0))]
        bold = all(run.find("rPr/b") is not None and _value(run, "rPr/b") not in ("0", "false") for run in runs)
        if runs and bold and len(text) <= MAX_HEADING_CHARACTERS and not is_ended(text):
            return [Block("heading", tidy(text), 10)]
        # Word does not store a list's numbers, and a reference may be cited by its number.
        if (listed := _value(node, "pPr/numPr/numId")) in self._numbers:
            self._numbers[listed] += 1
            text = f"{self._numbers[listed]}. {text}"
        return [Block("paragraph", line) for line in map(tidy, text.split("\n")) if line]

    def _text(self, node: etree._Element, in_note: bool = False) -> str:
        parts = []
        for child in node:
            if child.tag == "t":
                parts.append(child.text or "")
            elif child.tag in ("tab", "br", "noBreakHyphen"):
                parts.append({"tab": " ", "br": "\n", "noBreakHyphen": "-"}[child.tag])
            elif child.tag == "footnoteReference" and self._links and not in_note and child.get("id") in self._notes:
                parts.append(link_mark(self._text(self._notes[child.get("id")], in_note=True), ""))
            elif child.tag not in ("pPr", "rPr", "del", "moveFrom", "Fallback"):
                parts.append(self._text(child, in_note))
                address = self._targets.get(child.get("id"), "") if child.tag == "hyperlink" else ""
                if self._links and address.startswith("http") and not in_note:
                    parts.append(link_mark(parts[-1], address))
        return "".join(parts)


def _value(node: etree._Element, path: str) -> str:
    found = node.find(path)
    return "" if found is None else found.get("val", "")
