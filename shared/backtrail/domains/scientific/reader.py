"""Papers as artifacts, from a file or from a record that holds a related-work section."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from backtrail.domains.scientific.bibliography import from_text
from backtrail.domains.scientific.cues import find_cues
from backtrail.domains.scientific.latex import is_latex, latex_phrase, latex_to_text
from backtrail.domains.scientific.manuscript import MAX_REFERENCES, Manuscript, date_or_none
from backtrail.domains.scientific.papers import read_manuscript, related_work
from backtrail.domains.scientific.sections import split_sections
from backtrail.formats.blocks import Block
from backtrail.records.artifact import Artifact, Reference
from backtrail.records.base import digest
from backtrail.records.dates import PartialDate
from backtrail.text.authors import parse_authors
from backtrail.text.rows import InCell, Raw, Row
from backtrail.text.words import one_line, words

MIN_WORDS = 30
MAX_CHARACTERS = 200_000
SECTION_KEYS = ("related_work", "related_works", "relatedwork", "related_work_section", "literature_review")


def _year(value: object) -> int | None:
    """A bibliography's `forthcoming` or `in press` is no reason to lose the paper."""
    return int(date[:4]) if (date := date_or_none(str(value))) else None


class _ReferenceRow(Row):
    key: str | None = None
    title: str | None = Field(None, max_length=2000)
    authors: str | list[str] = Field("", validation_alias=AliasChoices("authors", "author"))
    year: Annotated[int | None, BeforeValidator(_year)] = None
    url: str | None = Field(None, max_length=2000)


class CitingRow(Row):
    id: str | None = Field(None, max_length=200, validation_alias=AliasChoices("id", "paper_id", "arxiv_id", "doc_id"))
    title: str = Field("", max_length=2000, validation_alias=AliasChoices("title", "paper_title"))
    abstract: str = Field("", max_length=20_000, validation_alias=AliasChoices("abstract", "summary"))
    date: PartialDate = Field(None, validation_alias=AliasChoices("date", "published", "publication_date", "year"))
    references: Annotated[list[_ReferenceRow | str], InCell] = Field(
        [], max_length=MAX_REFERENCES, validation_alias=AliasChoices("references", "bibliography", "citations")
    )

    def cited(self) -> tuple[Reference, ...]:
        return tuple(from_text(row) if isinstance(row, str) else _reference(row) for row in self.references)


class _PaperRow(CitingRow):
    related_work: str = Field(max_length=MAX_CHARACTERS, validation_alias=AliasChoices(*SECTION_KEYS))
    related_work_format: Annotated[
        Literal["latex", "text", "markdown"] | None, BeforeValidator(lambda value: str(value).lower())
    ] = None


def read_paper(raw: Raw) -> Artifact:
    if raw.kind != "record":
        paper = read_manuscript(raw)
        source = source_of(related_work(paper), paper)
        if len(source) > MAX_CHARACTERS:
            raise ValueError(f"its related-work section has over {MAX_CHARACTERS:,} characters")
        if not paper.references:
            absent = f"; it names {', '.join(paper.missing[:5])}, which is not in its folder" if paper.missing else ""
            raise ValueError(f"has no list of references{absent}")
        return _artifact(raw.id, paper, source, own_list=False)
    row = raw.row(_PaperRow)
    source = row.related_work.replace("\r\n", "\n")
    latex = row.related_work_format == "latex" if row.related_work_format else is_latex(source)
    to_text = partial(latex_to_text, context=f"{row.title} {row.abstract}") if latex else str
    paper = Manuscript(row.title, row.abstract, row.date, (), row.cited(), latex, to_text)
    return _artifact(row.id or digest(row.title, source)[:12], paper, source, own_list=True)


def source_of(blocks: Sequence[Block], paper: Manuscript) -> str:
    """As Markdown; or as LaTeX, where the body still is that."""
    depths = sorted({block.level for block in blocks if block.kind == "heading"})

    def heading(block: Block) -> str:
        depth = min(depths.index(block.level), 2)
        return (
            f"{'#' * (depth + 2)} {block.text}" if paper.to_text is str else f"\\{'sub' * depth}section{{{block.text}}}"
        )

    return "\n\n".join(heading(b) if b.kind == "heading" else b.text for b in blocks if b.kind != "table")


def _artifact(own_id: str, paper: Manuscript, source: str, own_list: bool) -> Artifact:
    text = paper.to_text(source)
    if len(words(text)) < MIN_WORDS:
        raise ValueError(f"related_work: has fewer than {MIN_WORDS} words")
    sections = split_sections(text, guess_headings=not paper.marked_up)
    return Artifact(
        id=own_id,
        domain="scientific",
        title=one_line(paper.title),
        date=paper.date,
        not_after=None if own_list else paper.horizon(),
        context=one_line(paper.abstract),
        source=source,
        sections=sections,
        references=paper.references,
        cues=find_cues(sections, paper.references, own_list),
    )


def _reference(row: _ReferenceRow) -> Reference:
    authors = row.authors
    plain = latex_phrase(authors) if isinstance(authors, str) else [latex_phrase(name) for name in authors]
    title = latex_phrase(row.title) if row.title else None
    return Reference(key=row.key, title=title, authors=parse_authors(plain), year=row.year, url=row.url)
