"""Reading a corpus's files into documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pydantic import AliasChoices, Field

from backtrail.domains.registry import installed_domains
from backtrail.domains.scientific.papers import read_manuscript
from backtrail.records.artifact import BadRecord
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document, address_alias
from backtrail.records.options import ReadingSettings
from backtrail.text.authors import parse_authors
from backtrail.text.markup import inert
from backtrail.text.rows import Raw, Row
from backtrail.text.words import one_line


class _DocumentRow(Row):
    id: str = Field(validation_alias=AliasChoices("id", "_id", "doc_id", "paper_id", "url"))
    title: str = Field("", max_length=2000)
    text: str = Field(validation_alias=AliasChoices("text", "abstract", "contents", "content", "body"))
    contents: str = ""
    authors: str | list[str] = Field("", validation_alias=AliasChoices("authors", "author"))
    date: PartialDate = Field(None, validation_alias=AliasChoices("date", "published", "publication_date", "year"))
    url: str | None = None


def read_corpus(raws: Iterable[Raw | BadRecord], settings: ReadingSettings) -> Iterator[Document | BadRecord]:
    """Documents that have versions come last, since each must know when the next replaced it."""
    taken: set[str] = set()
    versioned: list[Document] = []
    for raw in raws:
        if isinstance(raw, BadRecord):
            yield raw
            continue
        try:
            documents = _documents(raw.renamed(settings.columns), settings)
            for document in documents:
                _check_id(document.id, taken)
        except ValueError as error:
            yield raw.place.bad(str(error))
            continue
        taken.update(document.id for document in documents)
        versioned += [document for document in documents if document.series]
        yield from (document for document in documents if not document.series)
    yield from _with_ends(versioned)


def _documents(raw: Raw, settings: ReadingSettings) -> list[Document]:
    for domain in installed_domains():
        if documents := domain.corpus_documents(raw, settings):
            return list(documents)
    if raw.kind != "record":
        found = read_manuscript(raw)
        text = found.abstract or found.to_text(" ".join(block.text for block in found.body if block.kind != "heading"))
        if not text.strip():
            raise ValueError("holds no text")
        return [Document(id=raw.id, title=found.title or raw.id, text=one_line(text), date=found.date)]
    row = raw.row(_DocumentRow)
    title, text = row.title, row.text
    # Search-R1's corpora have no title key: the title is the first line of `contents`, in quotes.
    if not title and text == row.contents and "\n" in text:
        title, _, text = text.partition("\n")
        title = title.strip().removeprefix('"').removesuffix('"')
    authors, aliases = parse_authors(row.authors), (address_alias(row.url),) if row.url else ()
    return [
        Document(id=row.id, title=one_line(title), text=one_line(text), authors=authors, date=row.date, aliases=aliases)
    ]


def _check_id(document_id: str, taken: set[str]) -> None:
    if document_id in taken:
        raise ValueError(f"id {document_id!r} is already used by an earlier record")
    if (
        len(document_id) > 200
        or "[" in document_id
        or "]" in document_id
        or inert(one_line(document_id)) != document_id
    ):
        raise ValueError("id: cannot be cited: it holds a square bracket, a tag, a line break or over 200 characters")


def _with_ends(documents: list[Document]) -> Iterator[Document]:
    dates: defaultdict[str | None, set[str]] = defaultdict(set)
    for document in documents:
        dates[document.series] |= {document.date} if document.date else set()
    ends = {(series, date): end for series, own in dates.items() for date, end in pairwise(sorted(own))}
    return (d.model_copy(update={"until": ends.get((d.series, d.date or ""))}) for d in documents)
