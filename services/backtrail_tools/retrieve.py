"""`POST /retrieve`: Search-R1's retriever, and the dialects of SkyRL, slime and Search-R1's reranking server."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Body, Response

from backtrail.records.retrieval import MAX_BODY_BYTES, Retrieved, RetrieveRequest
from backtrail.web.app import Service
from backtrail_tools.catalogue import Catalogue
from backtrail_tools.ranking import Hit, Way

_EXAMPLE = {"corpus": "example", "queries": ["flood forecasting"], "topk": 3, "return_scores": True}
_PART = 4096
"""Queries whose hits are held as objects at one time."""


def retrieve_service(catalogue: Catalogue) -> Service:
    routes = APIRouter(tags=["tools"])

    @routes.post("/retrieve", response_model=Retrieved)
    async def retrieve(request: Annotated[RetrieveRequest, Body(examples=[_EXAMPLE])]) -> Response:
        """For each query, its best passages. The header `Backtrail-Index` names the version that answered."""
        tools, scope, queries = catalogue.chosen(request), request.scope, request.asked()
        way = Way(
            request.top_k(),
            scope.not_after,
            tools.visibility(scope),
            mode=request.mode,
            rerank=request.rerank,
            rerank_depth=request.topk_retrieval,
        )
        lists: list[bytes] = []
        for start in range(0, len(queries), _PART):
            for count, hits in enumerate(await tools.ranking.hits(queries[start : start + _PART], way), 1):
                lists.append(orjson.dumps([_item(hit, request.return_scores) for hit in hits]))
                if not count % 256:
                    await asyncio.sleep(0)
        body = b'{"result":[%b]}' % b",".join(lists)
        return Response(body, media_type="application/json", headers={"Backtrail-Index": tools.version})

    return Service(routes, {"/retrieve": MAX_BODY_BYTES})


def _item(hit: Hit, scored: bool) -> dict[str, object]:
    passage = hit.passage
    document: dict[str, object] = {"id": passage.id, "contents": passage.as_contents()}
    if passage.end is not None:
        document |= {"start": passage.start, "end": passage.end}
    return {"document": document, "score": hit.score} if scored else document
