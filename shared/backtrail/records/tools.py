"""The tools' requests and replies."""

from typing import Annotated

from pydantic import Field

from backtrail.records.base import Record
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document, Scope

MAX_BODY_BYTES = 16 * 2**20
Name = Annotated[str, Field(max_length=200)]
Words = Annotated[str, Field(max_length=100_000)]
TopK = Annotated[int, Field(ge=1, le=1000)]


class CheckedScope(Scope):
    not_after: PartialDate = None
    own_title: Words | None = None
    secrets: tuple[Annotated[str, Field(max_length=1_000_000)], ...] = Field((), max_length=16)


class ToolRequest(Record):
    corpus: Name | None = None
    """By default, the one that the server was started with."""
    version: Name | None = None
    """One version of an index, whatever its name now points at."""
    scope: CheckedScope = CheckedScope()


class SearchRequest(ToolRequest):
    query: Words
    top_k: TopK = 10


class SearchesRequest(ToolRequest):
    queries: list[Words] = Field(max_length=100)
    top_k: TopK = 10


class OpenRequest(ToolRequest):
    id: Name
    characters: int = Field(2400, ge=1, le=16_000_000)


class ExtractRequest(ToolRequest):
    id: Name
    query: Words


class LookupRequest(ToolRequest):
    titles: list[Words] = Field(max_length=5000)


class Hits(Record):
    version: str
    documents: list[Document]


class HitLists(Record):
    version: str
    results: list[list[Document]]
