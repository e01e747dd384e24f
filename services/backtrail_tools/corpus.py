"""Reading a corpus's files into documents."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise

from pydantic import AliasChoices, Field

from backtrail.domains.registry import installed_domains
from backtrail.domains.scientific.papers import read_manuscript
from backtrail.formats.sources import Entry
from backtrail.records.artifact import BadRecord
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document, address_alias
from backtrail.records.options import ReadingSettings
from backtrail.records.tools import Id
from backtrail.text.authors import parse_authors
from backtrail.text.rows import Raw, Row
from backtrail.text.words import one_line

_BEIR_CORPUS = re.compile(r"(.*/|)corpus\.[a-z.]+")
_TEXT_KEY = re.compile(rb'"text"\s*:')
_MAX_TITLE_CHARACTERS = 2000
_ID_CACHE_KIB = 200_000


class _DocumentRow(Row):
    id: Id = Field(validation_alias=AliasChoices("id", "_id", "doc_id", "docid", "pid", "paper_id", "url"))
    title: str = Field("", max_length=_MAX_TITLE_CHARACTERS)
    text: str = Field("", validation_alias=AliasChoices("text", "abstract", "contents", "content", "body"))
    contents: str = ""
    authors: str | list[str] = Field("", validation_alias=AliasChoices("authors", "author"))
    date: PartialDate = Field(None, validation_alias=AliasChoices("date", "published", "publication_date", "year"))
    url: str | None = None


def corpus_files(groups: Sequence[Sequence[Entry]]) -> list[list[Entry]]:
    """Beside a BEIR corpus lie its queries and judgements, which have ids and text too."""
    chosen = []
    for group in groups:
        sets = tuple(found[1] for entry in group if (found := _BEIR_CORPUS.fullmatch(entry.id)))
        others = tuple(f"{folder}{name}" for folder in sets for name in ("queries.", "qrels/", "qrels."))
        chosen.append([entry for entry in group if not (entry.found and entry.id.startswith(others))])
    return chosen


def read_corpus(raws: Iterable[Raw | BadRecord], settings: ReadingSettings) -> Iterator[Document | BadRecord]:
    """Documents that have versions come last, since each must know when the next replaced it."""
    versioned: list[Document] = []
    # A temporary file, since a set of Wikipedia's ids would take gigabytes.
    with closing(sqlite3.connect("")) as ids:
        ids.executescript(f"PRAGMA journal_mode=OFF; PRAGMA cache_size=-{_ID_CACHE_KIB};")
        ids.execute("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID")
        for raw in raws:
            if isinstance(raw, BadRecord):
                yield raw
                continue
            try:
                documents = _documents(raw.renamed(settings.columns), settings)
            except ValueError as error:
                yield raw.place.bad(str(error))
                continue
            for document in documents:
                if not ids.execute("INSERT OR IGNORE INTO ids VALUES (?)", (document.id,)).rowcount:
                    yield raw.place.bad(f"id {document.id!r} is already used by an earlier record")
                    break
                if document.series:
                    versioned.append(document)
                else:
                    yield document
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
    # BEIR has documents that are only a title. With no such key at all, the text is in a column of another name.
    if not text and not (title and _TEXT_KEY.search(raw.content)):
        raise ValueError("text: required")
    # Search-R1's corpora have no title key: the title is the first line of `contents`, in quotes.
    if not title and text == row.contents and "\n" in text and text.index("\n") <= _MAX_TITLE_CHARACTERS:
        title, _, text = text.partition("\n")
        title = title.strip().removeprefix('"').removesuffix('"')
    title, text = one_line(title), one_line(text)
    as_given = not row.title and row.text == row.contents and title and row.contents != f'"{title}"\n{text}'
    document = Document(
        id=row.id,
        title=title,
        text=text,
        authors=parse_authors(row.authors) if row.authors else (),
        date=row.date,
        contents=row.contents if as_given else None,
        aliases=(address_alias(row.url),) if row.url else (),
    )
    return [document]


def _with_ends(documents: list[Document]) -> Iterator[Document]:
    dates: defaultdict[str | None, set[str]] = defaultdict(set)
    for document in documents:
        dates[document.series] |= {document.date} if document.date else set()
    ends = {(series, date): end for series, own in dates.items() for date, end in pairwise(sorted(own))}
    return (d.model_copy(update={"until": ends.get((d.series, d.date or ""))}) for d in documents)
