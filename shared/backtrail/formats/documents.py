"""A raw document of any kind as blocks."""

import re

from backtrail.formats.blocks import Block, decoded
from backtrail.formats.html import html_blocks, parse_html
from backtrail.formats.markdown import front_matter, markdown_blocks
from backtrail.formats.pdf import pdf_blocks
from backtrail.formats.plain import plain_blocks
from backtrail.formats.word import docx_blocks
from backtrail.text.rows import Raw

_HTML = re.compile(r"<(?:html|body|div|p|font|tr)[\s>]", re.IGNORECASE)


def read_document(raw: Raw, links: bool = False) -> tuple[dict[str, str], list[Block]]:
    """Its front matter, and its blocks. With `links`, each link and footnote is marked in the text."""
    if raw.kind in ("pdf", "docx"):
        return {}, pdf_blocks(raw.content) if raw.kind == "pdf" else docx_blocks(raw.content, links)
    if raw.kind in ("record", "latex"):
        raise ValueError(f"this domain does not read a {raw.kind} here")
    fields, text = front_matter(decoded(raw.content))
    return fields, text_blocks(text, links, raw.kind)


def text_blocks(text: str, links: bool = False, kind: str = "text") -> list[Block]:
    if kind == "markdown" or (kind == "text" and re.search(r"(?m)^#{1,6} \S|\]\(http", text)):
        return markdown_blocks(text, links)
    is_html = kind != "text" or _HTML.search(text, 0, 20_000)
    return html_blocks(parse_html(text), links) if is_html else plain_blocks(text)
