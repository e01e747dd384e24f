"""Writing documents into a tantivy index."""

from collections.abc import Iterable

import tantivy

from backtrail.records.artifact import BadRecord
from backtrail.records.dates import first_day
from backtrail.records.document import Document
from backtrail.text.chinese import paired
from backtrail.text.citations import is_citable
from backtrail.text.words import title_key
from backtrail_tools.passages import spans
from backtrail_tools.schema import TOKENIZER, Manifest, analyzer

_LISTED_BAD_RECORDS = 1000


def fill(index: tantivy.Index, items: Iterable[Document | BadRecord], heap_bytes: int, split: bool) -> Manifest:
    index.register_tokenizer(TOKENIZER, analyzer())
    # Reading the records takes as long as one thread takes to index them.
    writer = index.writer(heap_size=heap_bytes, num_threads=1)
    documents = passages = latest = uncitable = skipped = 0
    bad_records = []
    for item in items:
        if isinstance(item, BadRecord):
            skipped += 1
            if skipped <= _LISTED_BAD_RECORDS:
                bad_records.append(item)
            continue
        title, day = paired(item.title), first_day(item.date) if item.date else 0
        parts = list(spans(item.text)) if split and not item.series else [(0, len(item.text))]
        named = {"id": item.id, "title_key": [title_key(item.title), *item.aliases], "title": title}
        if len(parts) == 1:
            writer.add_document(_entry(item, day, passages, content=[title, paired(item.text)], **named))
        else:
            writer.add_document(_entry(item, day, passages, long_content=[title, paired(item.text)], **named))
            for row, (start, end) in enumerate(parts, passages):
                part = item.model_copy(
                    update={"text": item.text[start:end], "start": start, "end": end, "contents": None}
                )
                writer.add_document(_entry(part, day, row, content=[title, paired(part.text)]))
        documents, passages, latest = documents + 1, passages + len(parts), max(latest, day)
        uncitable += not is_citable(item.id)
    writer.commit()
    writer.wait_merging_threads()
    return Manifest(
        documents=documents,
        passages=passages,
        latest_day=latest,
        uncitable=uncitable,
        skipped=skipped,
        bad_records=tuple(bad_records),
    )


def _entry(document: Document, day: int, row: int, **texts: object) -> tantivy.Document:
    entry = tantivy.Document(**texts)
    entry.add_integer("first_day", day)
    entry.add_integer("row", -1 - row if "long_content" in texts else row)
    entry.add_bytes("record", document.model_dump_json(exclude_defaults=True).encode())
    return entry
