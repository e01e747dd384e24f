"""The OpenAI routes, in front of the small engine or of a server that this process started."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated

import aiohttp
import orjson
from fastapi import APIRouter, Body, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException
from yarl import URL

from backtrail.errors import CallError, ContextOverflowError, NotFoundError, RefusedError, ServiceError
from backtrail.llm.request import Backend
from backtrail.web.app import Service
from backtrail_inference.chat import Chat, completion

_MAX_BODY_BYTES = 32 * 2**20
_EXAMPLE = {"messages": [{"role": "user", "content": "Name a river."}], "max_tokens": 8}


def small_service(engine: Backend) -> Service:
    info = engine.info
    # With this root, a client finds the identity that the engine has in process, so the two share a journal.
    name, _, revision = info.identity.rpartition("@")
    card = {
        "id": name,
        "object": "model",
        "owned_by": "backtrail",
        "root": revision,
        "max_model_len": info.context_tokens,
    }

    async def models() -> Response:
        return Response(orjson.dumps({"object": "list", "data": [card]}), media_type="application/json")

    async def complete(chat: Chat) -> Response:
        if chat.model not in (None, name, info.name):
            raise NotFoundError(f"model: this server has only {name}")
        try:
            reply = await engine.complete(chat.request(info.context_tokens))
        except ContextOverflowError as error:
            raise HTTPException(400, f"over the maximum context length: {error}") from error
        except RefusedError as error:
            raise HTTPException(400, str(error)) from error
        except CallError as error:
            raise HTTPException(500, str(error)) from error
        body = orjson.dumps(completion(reply, name, chat.stream))
        if chat.stream:
            return Response(b"data: %s\n\ndata: [DONE]\n\n" % body, media_type="text/event-stream")
        return Response(body, media_type="application/json")

    return _service(models, complete)


def fronting_service(session: aiohttp.ClientSession, base: URL) -> Service:
    """Only these routes are passed on: vLLM's own key leaves others open, and no engine checks a page's origin."""

    async def forward(method: str, route: str, body: bytes | None = None, stream: bool = False) -> Response:
        try:
            reply = await session.request(method, base / route, data=body, headers={"Content-Type": "application/json"})
            if not stream:
                async with reply:
                    return Response(await reply.read(), reply.status, media_type=reply.content_type)
        except aiohttp.ClientError as error:
            raise ServiceError(f"the engine does not answer ({type(error).__name__})") from error

        async def chunks() -> AsyncIterator[bytes]:
            async with reply:
                async for chunk in reply.content.iter_any():
                    yield chunk

        return StreamingResponse(chunks(), reply.status, media_type=reply.content_type)

    async def complete(chat: Chat) -> Response:
        body = chat.model_dump_json(exclude_unset=True, by_alias=True).encode()
        return await forward("POST", "chat/completions", body, chat.stream)

    return _service(lambda: forward("GET", "models"), complete)


def _service(models: Callable[[], Awaitable[Response]], complete: Callable[[Chat], Awaitable[Response]]) -> Service:
    routes = APIRouter(prefix="/v1", tags=["inference"])

    @routes.get("/models")
    async def list_models() -> Response:
        return await models()

    @routes.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
    async def complete_chat(chat: Annotated[Chat, Body(examples=[_EXAMPLE])]) -> Response:
        return await complete(chat)

    return Service(routes, {"/v1/chat": _MAX_BODY_BYTES})
