"""The tools service, as other services see it."""

from collections.abc import Sequence
from typing import Protocol

from backtrail.records.document import Document, Scope


class Tools(Protocol):
    """One version of one corpus. Nothing that the scope hides is ever returned."""

    version: str

    async def search(self, query: str, scope: Scope, top_k: int) -> list[Document]:
        """The best matches for plain words, each with a snippet for its text."""

    async def open(self, document_id: str, scope: Scope, characters: int) -> Document:
        """The start of a document. Raises `ToolError` if there is none to see."""

    async def extract(self, document_id: str, query: str, scope: Scope) -> Document:
        """The sentences of a document that bear most on the query; its text is empty if none does."""

    async def holds(self, passages: Sequence[tuple[str, str]]) -> list[bool]:
        """For each title and text, whether that is a passage of a document. An empty title fits any."""

    async def lookup(self, title: str, scope: Scope) -> list[Document]:
        """Documents whose titles are equal or close to this one, for resolving a reference."""
