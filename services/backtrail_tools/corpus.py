"""Reading a corpus file into documents."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import AliasChoices, Field, field_validator

from backtrail.records.artifact import BadRecord
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document
from backtrail.text.authors import parse_authors
from backtrail.text.markup import inert
from backtrail.text.rows import Row, read_rows
from backtrail.text.words import one_line


class _DocumentRow(Row):
    id: str = Field(max_length=200, validation_alias=AliasChoices("id", "_id"))
    title: str = Field("", max_length=2000)
    text: str = Field(validation_alias=AliasChoices("text", "abstract", "contents"))
    contents: str = ""
    authors: str | list[str] = Field("", validation_alias=AliasChoices("authors", "author"))
    date: PartialDate = Field(None, validation_alias=AliasChoices("date", "published", "year"))

    @field_validator("id")
    @classmethod
    def _citable(cls, value: str) -> str:
        if "[" in value or "]" in value or inert(one_line(value)) != value:
            raise ValueError("cannot be cited: it holds a square bracket, a tag or a line break")
        return value


def read_corpus(path: Path, shown: str) -> Iterator[Document | BadRecord]:
    lines: dict[str, int] = {}
    for item in read_rows(path, _DocumentRow, shown):
        if isinstance(item, BadRecord):
            yield item
            continue
        place, row = item
        if lines.setdefault(row.id, place.line) != place.line:
            yield place.bad(f"id {row.id!r} is already used at line {lines[row.id]}")
            continue
        title, text = row.title, row.text
        # Search-R1's corpora have no title key: the title is the first line of `contents`, in quotes.
        if not title and text == row.contents and "\n" in text:
            title, _, text = text.partition("\n")
            title = title.strip().removeprefix('"').removesuffix('"')
        yield Document(
            id=row.id,
            title=one_line(title),
            text=one_line(text),
            authors=parse_authors(row.authors),
            date=row.date,
        )
