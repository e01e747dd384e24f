"""The agent's tools over HTTP."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Annotated

from fastapi import APIRouter, Body
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from backtrail.errors import NotFoundError, ToolError
from backtrail.records.document import Document
from backtrail.records.tools import (
    MAX_BODY_BYTES,
    ExtractRequest,
    HitLists,
    Hits,
    IdLists,
    LookupRequest,
    OpenRequest,
    SearchesRequest,
    SearchRequest,
)
from backtrail.web.app import Service
from backtrail_tools.catalogue import Catalogue

_CORPUS = {"corpus": "example"}
_QUERY = "flood forecasting"


def tools_service(catalogue: Catalogue) -> Service:
    routes = APIRouter(prefix="/v1", tags=["tools"])

    tools = catalogue.chosen

    @routes.post("/search")
    async def search(request: Annotated[SearchRequest, Body(examples=[_CORPUS | {"query": _QUERY}])]) -> Hits:
        """The best matches for plain words, each with a snippet. A long document has its best passage's offsets."""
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

    @routes.post("/rank")
    async def rank(request: Annotated[SearchesRequest, Body(examples=[{**_CORPUS, "queries": [_QUERY]}])]) -> IdLists:
        """Only the ids that each search finds, for choosing among queries."""
        chosen = tools(request)
        return IdLists(version=chosen.version, results=await chosen.rank(request.queries, request.scope, request.top_k))

    @routes.post("/open")
    async def open_document(request: Annotated[OpenRequest, Body(examples=[_CORPUS | {"id": "d1"}])]) -> Document:
        """A document from `start`. If there is more, `end` says where to go on."""
        return await _found(tools(request).open(request.id, request.scope, request.characters, request.start))

    @routes.post("/extract")
    async def extract(
        request: Annotated[ExtractRequest, Body(examples=[_CORPUS | {"id": "d1", "query": _QUERY}])],
    ) -> Document:
        """The sentences of a document, or of a part of it, that bear most on the query."""
        return await _found(
            tools(request).extract(request.id, request.query, request.scope, request.start, request.end)
        )

    @routes.post("/lookup")
    async def lookup(request: Annotated[LookupRequest, Body(examples=[{**_CORPUS, "titles": [_QUERY]}])]) -> HitLists:
        """For each title, the documents whose titles are equal or close to it."""
        chosen = tools(request)
        return HitLists(version=chosen.version, results=await chosen.lookup(request.titles, request.scope))

    paths = (f"/v1/{name}" for name in ("search", "rank", "open", "extract", "lookup"))
    return Service(routes, dict.fromkeys(paths, MAX_BODY_BYTES))


@asynccontextmanager
async def mcp_service(catalogue: Catalogue) -> AsyncIterator[Service]:
    """The SDK is loaded at the first request, by a task that then holds its server open."""
    started: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
    wanted = asyncio.Event()

    async def hold() -> None:
        await wanted.wait()
        try:
            module = await asyncio.to_thread(import_module, "backtrail_tools.mcp_server")
            async with module.mcp_app(catalogue) as app:
                started.set_result(app)
                await asyncio.Future()
        except Exception as error:
            started.set_exception(error)

    class Endpoint:
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            wanted.set()
            await (await asyncio.shield(started))(scope, receive, send)

    holder = asyncio.create_task(hold())
    try:
        yield Service(APIRouter(routes=[Route("/mcp", Endpoint(), methods=["POST"])]))
    finally:
        holder.cancel()
        await asyncio.wait([holder])


async def _found(reading: Awaitable[Document]) -> Document:
    try:
        return await reading
    except ToolError as error:
        raise NotFoundError(str(error)) from error
