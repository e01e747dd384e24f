"""The tools' requests and replies."""

from typing import Annotated, Literal

from pydantic import Field

from backtrail.records.base import Record
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document, Scope

MAX_BODY_BYTES = 16 * 2**20
MAX_QUERY_CHARACTERS = 200_000
MAX_ID_CHARACTERS = 1000
MAX_TOP_K = 1000
Name = Annotated[str, Field(max_length=200)]
Id = Annotated[str, Field(max_length=MAX_ID_CHARACTERS)]
Words = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]
TopK = Annotated[int, Field(ge=1, le=MAX_TOP_K)]
Offset = Annotated[int, Field(ge=0, le=2**31)]
Mode = Literal["bm25", "dense", "hybrid"]


class SearchSettings(Record):
    """They are part of an index's version, so a trajectory that names the version names how it was searched."""

    mode: Mode = "bm25"
    encoder: str = "intfloat/e5-small-v2"
    rerank: bool = False
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    rerank_depth: TopK = 20

    def in_force(self) -> "SearchSettings":
        """Without what plays no part."""
        unused: dict[str, object] = {"encoder": ""} if self.mode == "bm25" else {}
        return self.model_copy(update=unused if self.rerank else unused | {"reranker": "", "rerank_depth": 1})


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
    queries: list[Words] = Field(max_length=1000)
    top_k: TopK = 10


class OpenRequest(ToolRequest):
    id: Id
    start: Offset = 0
    characters: int = Field(2400, ge=1, le=16_000_000)


class ExtractRequest(ToolRequest):
    id: Id
    query: Words
    start: Offset = 0
    end: Offset | None = None


class LookupRequest(ToolRequest):
    titles: list[Words] = Field(max_length=5000)


class Hits(Record):
    version: str
    documents: list[Document]


class HitLists(Record):
    version: str
    results: list[list[Document]]


class IdLists(Record):
    version: str
    results: list[list[str]]
