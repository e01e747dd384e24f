"""A paper's file as a manuscript, and its related-work section."""

import re
from dataclasses import replace

from backtrail.domains.scientific.manuscript import Manuscript, arxiv_month, from_blocks
from backtrail.domains.scientific.markup import from_latex, from_xml
from backtrail.formats.blocks import Block
from backtrail.formats.documents import read_document
from backtrail.formats.tex import Project
from backtrail.formats.xml import parse_xml
from backtrail.text.rows import Raw

_HEADINGS = (
    re.compile(r"\b(?:related|prior|previous) (?:works?|research|literature|studies)\b|相关工作", re.IGNORECASE),
    re.compile(
        r"literature (?:review|survey)|review of (?:the )?literature|^state[ -]of[ -]the[ -](?:art|field)$"
        r"|^(?:existing|earlier|past) (?:works?|approaches)$|文献综述",
        re.IGNORECASE,
    ),
)


def read_manuscript(raw: Raw, links: bool = False) -> Manuscript:
    if raw.kind == "latex":
        manuscript = from_latex(Project.model_validate_json(raw.content))
    elif raw.kind == "xml":
        manuscript = from_xml(parse_xml(raw.content))
    else:
        manuscript = from_blocks(*read_document(raw, links))
    return replace(manuscript, date=manuscript.date or arxiv_month(raw.id))


def related_work(manuscript: Manuscript) -> list[Block]:
    """A plain "Background" is not taken, since in many fields that is the introduction."""
    for pattern in _HEADINGS:
        if blocks := manuscript.under(lambda heading: len(heading) < 70 and pattern.search(heading)):  # noqa: B023
            return blocks
    headings = [block.text for block in manuscript.body if block.kind == "heading"]
    absent = (
        f"; it names files that are not in its folder: {', '.join(manuscript.missing[:5])}"
        if manuscript.missing
        else ""
    )
    raise ValueError(
        f"has no related-work section; its headings are: {'; '.join(headings[:12])[:300] or 'none'}{absent}"
    )
