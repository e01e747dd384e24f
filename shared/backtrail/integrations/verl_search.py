"""A search tool for verl, on `/retrieve`. verl has had none of its own since 0.8."""

from typing import Any

from verl.tools.base_tool import BaseTool
from verl.tools.schemas import OpenAIFunctionToolSchema, ToolResponse

from backtrail.client.retriever import AsyncRetriever, as_observation
from backtrail.records.retrieval import DEFAULT_TOP_K

MAX_QUERIES = 8
_SCHEMA = {
    "type": "function",
    "function": {
        "name": "search",
        "description": "Search a corpus, and read the passages that match best.",
        "parameters": {
            "type": "object",
            "properties": {"query": {"type": "string", "description": "Plain words."}},
            "required": ["query"],
        },
    },
}


class SearchTool(BaseTool):
    """It also takes the `query_list` argument and the `retrieval_service_url` setting of verl's former tool."""

    def __init__(self, config: dict[str, Any], tool_schema: Any = None) -> None:
        super().__init__(config, tool_schema or OpenAIFunctionToolSchema.model_validate(_SCHEMA))
        self._retriever = AsyncRetriever(
            config.get("url") or config.get("retrieval_service_url"),
            corpus=config.get("corpus"),
            top_k=config.get("topk", DEFAULT_TOP_K),
            retry_seconds=config.get("retry_seconds", 600),
        )

    async def execute(
        self, instance_id: str, parameters: dict[str, Any], **_: Any
    ) -> tuple[ToolResponse, float, dict[str, int]]:
        asked = parameters.get("query", parameters.get("query_list")) if isinstance(parameters, dict) else None
        queries: list[Any] = asked if isinstance(asked, list) else [asked]
        if not (0 < len(queries) <= MAX_QUERIES and all(isinstance(query, str) for query in queries)):
            # It does not repeat the call, which would let an actor write its own evidence.
            return ToolResponse(text="Invalid argument: give query as one string."), 0.0, {"passages": 0}
        found = await self._retriever.retrieve(queries)
        passages = list({(hit.id, hit.start): hit for hits in found for hit in hits}.values())
        return ToolResponse(text=as_observation(passages)), 0.0, {"passages": len(passages)}
