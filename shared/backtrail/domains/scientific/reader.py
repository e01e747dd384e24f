"""Papers as records: a related-work section with its paper's title, abstract, date and references."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from backtrail.domains.scientific.cues import find_cues
from backtrail.domains.scientific.latex import is_latex, latex_phrase, latex_to_text
from backtrail.domains.scientific.sections import split_sections
from backtrail.records.artifact import Artifact, Reference
from backtrail.records.base import digest
from backtrail.records.dates import PartialDate, parse_date
from backtrail.text.authors import parse_authors
from backtrail.text.rows import Raw, Row
from backtrail.text.words import one_line, words

MIN_WORDS = 30
MAX_CHARACTERS = 200_000


def _year(value: object) -> int | None:
    """A bibliography's `forthcoming` or `in press` is no reason to lose the paper."""
    try:
        date = parse_date(value)
    except ValueError:
        return None
    return int(date[:4]) if date else None


class _ReferenceRow(Row):
    key: str | None = None
    title: str | None = Field(None, max_length=2000)
    authors: str | list[str] = Field("", validation_alias=AliasChoices("authors", "author"))
    year: Annotated[int | None, BeforeValidator(_year)] = None


class _PaperRow(Row):
    id: str | None = Field(None, max_length=200)
    title: str = Field("", max_length=2000)
    abstract: str = Field("", max_length=20_000)
    date: PartialDate = Field(None, validation_alias=AliasChoices("date", "published", "year"))
    related_work: str = Field(
        max_length=MAX_CHARACTERS,
        validation_alias=AliasChoices("related_work", "related_works", "relatedwork"),
    )
    related_work_format: Annotated[
        Literal["latex", "text", "markdown"] | None, BeforeValidator(lambda value: str(value).lower())
    ] = None
    references: list[_ReferenceRow] = Field([], max_length=5000)


def read_paper(raw: Raw) -> list[Artifact]:
    return [_artifact(raw.row(_PaperRow))]


def _artifact(row: _PaperRow) -> Artifact:
    source = row.related_work.replace("\r\n", "\n")
    latex = row.related_work_format == "latex" if row.related_work_format else is_latex(source)
    text = latex_to_text(source, f"{row.title} {row.abstract}") if latex else source
    if len(words(text)) < MIN_WORDS:
        raise ValueError(f"related_work: has fewer than {MIN_WORDS} words")
    sections = split_sections(text, guess_headings=not latex)
    references = tuple(map(_reference, row.references))
    return Artifact(
        id=row.id or digest(row.title, source)[:12],
        domain="scientific",
        title=one_line(row.title),
        date=row.date,
        context=one_line(row.abstract),
        source=source,
        sections=sections,
        references=references,
        cues=find_cues(sections, references),
    )


def _reference(row: _ReferenceRow) -> Reference:
    authors = row.authors
    plain = latex_phrase(authors) if isinstance(authors, str) else [latex_phrase(name) for name in authors]
    title = latex_phrase(row.title) if row.title else None
    return Reference(key=row.key, title=title, authors=parse_authors(plain), year=row.year)
