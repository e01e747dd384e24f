"""A client of `/retrieve`, for an actor's search tool."""

import os
from collections.abc import Sequence

import aiohttp
import orjson

from backtrail.client.service import Address, post
from backtrail.records.retrieval import DEFAULT_TOP_K, Retrieved, RetrievedPassage
from backtrail.text.markup import inert
from backtrail.text.words import one_line

_TIMEOUT = aiohttp.ClientTimeout(total=600)


class AsyncRetriever:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        corpus: str | None = None,
        version: str | None = None,
        top_k: int = DEFAULT_TOP_K,
        retry_seconds: float = 60.0,
    ) -> None:
        """`url` defaults to `BACKTRAIL_TOOLS_URL`, and may end in `/retrieve`."""
        base = (url or os.environ.get("BACKTRAIL_TOOLS_URL", "")).removesuffix("/retrieve")
        self._address = Address.of("retriever", base, api_key)
        self._options = {"corpus": corpus, "version": version, "topk": top_k}
        self._retry_seconds = retry_seconds

    async def retrieve(self, queries: Sequence[str]) -> list[list[RetrievedPassage]]:
        body = orjson.dumps({"queries": [q.encode(errors="replace").decode() for q in queries], **self._options})
        # A trainer calls from event loops of its own, and says when none of them ends. So no session is kept.
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
            reply = await post(session, self._address, "retrieve", body, Retrieved, self._retry_seconds)
        return [[hit if isinstance(hit, RetrievedPassage) else hit.document for hit in hits] for hits in reply.result]


def as_observation(passages: Sequence[RetrievedPassage], characters: int | None = None) -> str:
    """Search-R1's lines. No passage can close a tag, or begin another passage. Each is cut to `characters`."""
    parts = (passage.contents.partition("\n") for passage in passages)
    lines = [
        f"Doc {rank}(Title: {title}) {one_line(text)[:characters]}" for rank, (title, _, text) in enumerate(parts, 1)
    ]
    return inert("\n".join(lines)) or "No results."
