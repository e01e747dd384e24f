"""What an index holds: its files and its manifest."""

from pathlib import Path

import orjson
import tantivy

from backtrail.errors import InputError
from backtrail.records.artifact import BadRecord
from backtrail.records.base import Record
from backtrail.records.batch import Corpus
from backtrail.records.tools import SearchSettings

FORMAT = 1
MANIFEST = "manifest.json"
RECORDS = "records.jsonl"
"""Each document, and after a long one its passages."""
OFFSETS, DAYS = "passages.offsets", "passages.days"
"""For each passage, where its record starts, and its first day as YYYYMMDD or 0."""


class Manifest(Record):
    format: int = FORMAT
    content: str = ""
    """Equal for versions that differ only in how they search, which share their files."""
    search: SearchSettings = SearchSettings()
    documents: int
    passages: int
    uncitable: int
    """Documents with ids that a draft could not cite. The agent is not shown them."""
    skipped: int
    bad_records: tuple[BadRecord, ...]
    """The first of the skipped records."""

    @classmethod
    def in_folder(cls, folder: Path) -> "Manifest":
        fields = orjson.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"the index {folder.name} was built by a later version of Backtrail")
        return cls.model_validate(fields)

    def as_corpus(self, name: str, version: str) -> Corpus:
        return Corpus(name=name, version=version, **{key: value for key, value in self if key in Corpus.model_fields})


def names_schema() -> tantivy.Schema:
    """Finds a whole document's record by its id or its title."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title_key", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title", tokenizer_name="whitespace", index_option="freq")
    builder.add_integer_field("offset", fast=True)
    return builder.build()
