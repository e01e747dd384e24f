"""Markdown as blocks, and its front matter."""

import re
from typing import Any

import yaml
from markdown_it import MarkdownIt

from backtrail.formats.blocks import Block, link_mark
from backtrail.formats.html import html_blocks, parse_html

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_FOOTNOTE = re.compile(r"^\[\^([^\]\s]{1,40})\]:[ \t]*(.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_LISTED = re.compile(r"^[ \t]*(?:(\d{1,4})[.)]|\[(\d{1,4})\]:?)[ \t]+", re.MULTILINE)
_MARKDOWN = MarkdownIt("commonmark").enable("table").disable(["code", "image"])


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Every value is text, as it was typed."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        fields = yaml.load(found[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError("its front matter is not valid YAML") from error
    if not isinstance(fields, dict):
        return {}, text
    return {str(key).lower(): value for key, value in fields.items() if isinstance(value, str)}, text[found.end() :]


def markdown_blocks(text: str, links: bool = False) -> list[Block]:
    notes = dict(_FOOTNOTE.findall(text))

    def note(found: re.Match[str]) -> str:
        return link_mark(notes[found[1]].replace("*", ""), "") if links and found[1] in notes else ""

    text = re.sub(r"\[\^([^\]\s]{1,40})\]", note, _FOOTNOTE.sub("", text))
    # A numbered line keeps its number and stands alone, since references are cited by those numbers.
    text = _LISTED.sub(lambda found: f"\n{found[1]}\\. " if found[1] else f"\n\\[{found[2]}\\] ", text)
    return html_blocks(parse_html(f"<body>{_MARKDOWN.render(text)}</body>"), links)
