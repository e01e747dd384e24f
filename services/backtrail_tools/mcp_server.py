"""The agent's tools over the Model Context Protocol. The SDK is slow to import, so this module is loaded late."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.types import ASGIApp

from backtrail.errors import BacktrailError
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document, Scope
from backtrail.records.tools import Hits, Id, Name, Offset, TopK, Words
from backtrail_tools.catalogue import Catalogue

_Corpus = Annotated[Name | None, Field(description="By default, the server's.")]


@contextmanager
def _told() -> Iterator[None]:
    """The SDK hides the message of any other error from the model."""
    try:
        yield
    except BacktrailError as error:
        raise ToolError(str(error)) from error


def mcp_server(catalogue: Catalogue) -> MCPServer:
    server = MCPServer("backtrail", version=version("backtrail"), log_level="WARNING")
    reads = ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)

    @server.tool(annotations=reads)
    async def search(query: Words, top_k: TopK = 10, not_after: PartialDate = None, corpus: _Corpus = None) -> Hits:
        """Search the corpus with plain words. A hit in a long document has the `start` and `end` of its passage."""
        with _told():
            tools = catalogue.named(corpus)
            (documents,) = await tools.search([query], Scope(not_after=not_after), top_k)
            return Hits(version=tools.version, documents=documents)

    @server.tool(name="open", annotations=reads)
    async def open_document(
        id: Id, start: Offset = 0, characters: Annotated[int, Field(ge=1, le=100_000)] = 2400, corpus: _Corpus = None
    ) -> Document:
        """Read a document from `start`. If there is more, `end` says where to go on."""
        with _told():
            return await catalogue.named(corpus).open(id, Scope(), characters, start)

    @server.tool(annotations=reads)
    async def extract(
        id: Id, query: Words, start: Offset = 0, end: Offset | None = None, corpus: _Corpus = None
    ) -> Document:
        """The sentences of a document, or of its part from `start` to `end`, that bear most on the query."""
        with _told():
            return await catalogue.named(corpus).extract(id, query, Scope(), start, end)

    return server


@asynccontextmanager
async def mcp_app(catalogue: Catalogue) -> AsyncIterator[ASGIApp]:
    """It keeps no session, so any replica can answer. Our own guards check the host and the origin."""
    server, guarded = mcp_server(catalogue), TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = server.streamable_http_app(json_response=True, stateless_http=True, transport_security=guarded)
    async with server.session_manager.run():
        yield app
