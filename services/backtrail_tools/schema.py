"""What an index holds: its fields, how text becomes terms, and its manifest."""

from pathlib import Path

import orjson
import tantivy
from tantivy import Filter

from backtrail.errors import InputError
from backtrail.records.artifact import BadRecord
from backtrail.records.base import Record
from backtrail.records.batch import Corpus
from backtrail.records.tools import SearchSettings
from backtrail.text.words import STOP_WORDS

FORMAT = 1
MANIFEST = "manifest.json"
TOKENIZER = "words"


class Manifest(Record):
    format: int = FORMAT
    content: str = ""
    """Equal for versions that differ only in how they search, which share their files."""
    search: SearchSettings = SearchSettings()
    documents: int
    passages: int
    latest_day: int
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


def analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (
        Filter.remove_long(60),
        Filter.lowercase(),
        Filter.ascii_fold(),
        Filter.custom_stopword(sorted(STOP_WORDS)),
        Filter.stemmer("english"),
    ):
        builder = builder.filter(step)
    return builder.build()


def schema() -> tantivy.Schema:
    """A short document is one entry. A long one is an entry that is not searched, and one for each passage."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title_key", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title", tokenizer_name=TOKENIZER, index_option="freq")
    builder.add_text_field("content", tokenizer_name=TOKENIZER, index_option="freq")
    # For finding a quotation that runs from one passage into the next.
    builder.add_text_field("long_content", tokenizer_name=TOKENIZER, index_option="basic")
    builder.add_integer_field("first_day", fast=True)
    # The passage's place in the corpus, which breaks ties and names its vector.
    builder.add_integer_field("row", indexed=True, fast=True)
    builder.add_bytes_field("record", stored=True)
    return builder.build()
