"""Writing documents into an index's folder."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import tantivy

from backtrail.records.artifact import BadRecord
from backtrail.records.dates import first_day
from backtrail.records.document import Document
from backtrail.text.citations import is_citable
from backtrail.text.words import title_key
from backtrail_tools.passages import spans
from backtrail_tools.postings import PostingsWriter, search_words, term_of
from backtrail_tools.schema import DAYS, OFFSETS, RECORDS, Manifest, names_schema

_LISTED_BAD_RECORDS = 1000
_HEAP_BYTES = 128_000_000


def fill(folder: Path, items: Iterable[Document | BadRecord], split: bool = True) -> Manifest:
    names = tantivy.Index(names_schema(), str(folder)).writer(_HEAP_BYTES, 1)
    documents = passages = uncitable = skipped = offset = 0
    bad_records = []
    with ExitStack() as stack:
        records, offsets, days = (stack.enter_context((folder / n).open("wb")) for n in (RECORDS, OFFSETS, DAYS))
        postings = PostingsWriter(folder, stack)
        for item in items:
            if isinstance(item, BadRecord):
                skipped += 1
                if skipped <= _LISTED_BAD_RECORDS:
                    bad_records.append(item)
                continue
            names.add_document(_names(item, offset))
            documents, uncitable = documents + 1, uncitable + (not is_citable(item.id))
            if len(parts := _parts(item) if split else [item]) > 1:
                offset += records.write(_record(item))
            for part in parts:
                postings.add(f"{part.title} {part.text}")
                offsets.write(offset.to_bytes(8, "little"))
                days.write((first_day(item.date) if item.date else 0).to_bytes(4, "little"))
                offset, passages = offset + records.write(_record(part)), passages + 1
        names.commit()
        postings.finish()
    names.wait_merging_threads()
    return Manifest(
        documents=documents, passages=passages, uncitable=uncitable, skipped=skipped, bad_records=tuple(bad_records)
    )


def _parts(document: Document) -> list[Document]:
    """An article of a statute is cited whole, so it stays so."""
    if document.series or len(found := list(spans(document.text))) == 1:
        return [document]
    changes = ({"text": document.text[start:end], "start": start, "end": end, "contents": None} for start, end in found)
    return [document.model_copy(update=change) for change in changes]


def _record(document: Document) -> bytes:
    return document.model_dump_json(exclude_defaults=True).encode() + b"\n"


def _names(document: Document, offset: int) -> tantivy.Document:
    entry = tantivy.Document()
    entry.add_text("id", document.id)
    entry.add_text("title", " ".join(map(term_of, search_words(document.title))))
    for key in (title_key(document.title), *document.aliases):
        entry.add_text("title_key", key)
    entry.add_integer("offset", offset)
    return entry
