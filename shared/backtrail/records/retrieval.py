"""The request and reply of `/retrieve`, which are Search-R1's."""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from backtrail.records.tools import MAX_QUERY_CHARACTERS, MAX_TOP_K, Mode, ToolRequest

MAX_BODY_BYTES = 64 * 2**20
MAX_QUERIES = 65_536
MAX_HITS = 500_000
DEFAULT_TOP_K = 3


def _usable(query: object) -> object:
    """An actor writes the queries, and a trainer stops at any error. So no text is refused."""
    return query[:MAX_QUERY_CHARACTERS].encode(errors="replace").decode() if isinstance(query, str) else query


_Query = Annotated[str, BeforeValidator(_usable)]
_Count = Annotated[int, Field(ge=0, le=MAX_TOP_K)]


class RetrieveRequest(ToolRequest):
    model_config = ConfigDict(extra="ignore")

    queries: list[_Query] | None = Field(None, max_length=MAX_QUERIES)
    query: _Query | None = Field(None, description="In place of `queries`, as SkyRL sends it.")
    topk: _Count | None = Field(None, description="Null or 0 means 3.")
    return_scores: bool = False
    topk_retrieval: _Count | None = Field(None, description="How many passages the reranker reads, if there is one.")
    topk_rerank: _Count | None = Field(None, description="In place of `topk`.")
    mode: Mode | None = Field(None, description="By default, the one that the index was built with.")
    rerank: bool | None = Field(None, description="By default, as the index was built.")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if (self.queries is None) == (self.query is None):
            raise ValueError("give either queries or query")
        if len(self.asked()) * self.top_k() > MAX_HITS:
            raise ValueError(f"a request may ask for {MAX_HITS:,} hits in all; send it in parts")
        return self

    def asked(self) -> list[str]:
        return self.queries or [] if self.query is None else [self.query]

    def top_k(self) -> int:
        return self.topk_rerank or self.topk or DEFAULT_TOP_K


class RetrievedPassage(BaseModel):
    id: str
    contents: str
    """The title in quotes, a line break, and the text."""
    start: int | None = None
    end: int | None = None
    """These two are given for a passage of a long document."""


class ScoredPassage(BaseModel):
    document: RetrievedPassage
    score: float


class Retrieved(BaseModel):
    result: list[list[ScoredPassage | RetrievedPassage]]
