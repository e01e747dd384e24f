"""The agent's tools over HTTP."""

from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Body

from backtrail.errors import NotFoundError, ToolError
from backtrail.records.document import Document
from backtrail.records.tools import (
    MAX_BODY_BYTES,
    ExtractRequest,
    HitLists,
    Hits,
    LookupRequest,
    OpenRequest,
    SearchesRequest,
    SearchRequest,
    ToolRequest,
)
from backtrail.web.app import Service
from backtrail_tools.catalogue import Catalogue
from backtrail_tools.toolbox import Toolbox

_CORPUS = {"corpus": "example"}
_QUERY = "flood forecasting"


def tools_service(catalogue: Catalogue) -> Service:
    routes = APIRouter(prefix="/v1", tags=["tools"])

    def tools(request: ToolRequest) -> Toolbox:
        return catalogue.tools(request.version) if request.version else catalogue.named(request.corpus)

    @routes.post("/search")
    async def search(request: Annotated[SearchRequest, Body(examples=[_CORPUS | {"query": _QUERY}])]) -> Hits:
        """The best matches for plain words, each with a snippet."""
        chosen = tools(request)
        (documents,) = await chosen.search([request.query], request.scope, request.top_k)
        return Hits(version=chosen.version, documents=documents)

    @routes.post("/searches")
    async def searches(
        request: Annotated[SearchesRequest, Body(examples=[{**_CORPUS, "queries": [_QUERY]}])],
    ) -> HitLists:
        """Several searches in one scope."""
        chosen = tools(request)
        return HitLists(
            version=chosen.version, results=await chosen.search(request.queries, request.scope, request.top_k)
        )

    @routes.post("/open")
    async def open_document(request: Annotated[OpenRequest, Body(examples=[_CORPUS | {"id": "d1"}])]) -> Document:
        """The start of a document."""
        return await _found(tools(request).open(request.id, request.scope, request.characters))

    @routes.post("/extract")
    async def extract(
        request: Annotated[ExtractRequest, Body(examples=[_CORPUS | {"id": "d1", "query": _QUERY}])],
    ) -> Document:
        """The sentences of a document that bear most on the query."""
        return await _found(tools(request).extract(request.id, request.query, request.scope))

    @routes.post("/lookup")
    async def lookup(request: Annotated[LookupRequest, Body(examples=[{**_CORPUS, "titles": [_QUERY]}])]) -> HitLists:
        """For each title, the documents whose titles are equal or close to it."""
        chosen = tools(request)
        return HitLists(version=chosen.version, results=await chosen.lookup(request.titles, request.scope))

    paths = (f"/v1/{name}" for name in ("search", "open", "extract", "lookup"))
    return Service(routes, dict.fromkeys(paths, MAX_BODY_BYTES))


async def _found(reading: Awaitable[Document]) -> Document:
    try:
        return await reading
    except ToolError as error:
        raise NotFoundError(str(error)) from error
