"""Making one tool call."""

from dataclasses import dataclass

from backtrail.agent import observations
from backtrail.agent.tools import Calculate, Call, Compare, Extract, Open, Outline, Search
from backtrail.agent.transcript import Transcript
from backtrail.client.tools import Tools
from backtrail.errors import ToolError
from backtrail.records.document import Document, Scope
from backtrail.records.trajectory import Step

_ROOMY_TOKENS = 16_000


@dataclass(frozen=True)
class View:
    """How much the tools show."""

    hits: int
    context_tokens: int

    @property
    def snippets(self) -> bool:
        """In a small context, results show titles alone and leave the room for reading."""
        return self.context_tokens >= _ROOMY_TOKENS

    @property
    def open_characters(self) -> int:
        return 2400 if self.snippets else 1000

    def as_shown(self, hits: list[Document]) -> list[Document]:
        return hits if self.snippets else [hit.model_copy(update={"text": ""}) for hit in hits]


async def execute(call: Call, tools: Tools, scope: Scope, view: View, transcript: Transcript) -> Step:
    """Raises `ToolError` if the call cannot be made."""
    match call:
        case Search(query=query):
            (hits,) = await tools.search([query], scope, view.hits)
            return observations.searched(query, view.as_shown(hits))
        case Open(id=found, start=start):
            return observations.opened(await tools.open(found, scope, view.open_characters, start))
        case Extract(id=found, query=query):
            return observations.extracted(query, await tools.extract(found, query, scope))
        case Compare(ids=ids):
            if unread := [found for found in ids if found not in transcript.opened]:
                raise ToolError(f"{unread[0]} has not been opened")
            return observations.compared([transcript.opened[found] for found in ids])
        case Calculate(expression=expression):
            try:
                return observations.calculated(expression)
            except ValueError as error:
                raise ToolError(str(error)) from error
    assert isinstance(call, Outline)
    return observations.outlined(call)
