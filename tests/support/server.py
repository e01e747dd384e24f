"""An OpenAI-compatible server on loopback, with the scripted model behind it."""

import asyncio
import threading

from aiohttp import web

from tests.support.script import Script

CARD = {"id": "scripted", "owned_by": "vllm", "root": "/models/scripted", "max_model_len": 8192}


def completion(*texts, finish="stop", top=None):
    logprobs = top and {"content": [{"token": top[0][0], "top_logprobs": [{"token": t, "logprob": p} for t, p in top]}]}
    choices = [{"message": {"content": text}, "finish_reason": finish, "logprobs": logprobs} for text in texts]
    usage = {"prompt_tokens": 10, "completion_tokens": len(texts), "prompt_tokens_details": {"cached_tokens": 4}}
    return web.json_response({"choices": choices, "usage": usage})


def scripted(script, body):
    messages = list(body["messages"])
    prefill = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    texts = [script.text(messages, prefill, schema, sample) for sample in range(body["n"])]
    return completion(*texts, top=script.first_token(messages) if body.get("logprobs") else None)


class ModelServer:
    """`intercept` is an async function of the request's body. A response that it returns replaces the script's."""

    def __init__(self):
        self.script = Script()
        self.cards = [dict(CARD)]
        self.intercept = None
        self.bodies = []
        self.headers = None
        self.port = 0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def start(self):
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        app = web.Application()
        app.router.add_get("/v1/models", self._models)
        app.router.add_get("/props", self._properties)
        app.router.add_post("/v1/chat/completions", self._complete)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()
        self.port = self._runner.addresses[0][1]

    async def _models(self, request):
        return web.json_response({"data": self.cards})

    async def _properties(self, request):
        return web.json_response({"default_generation_settings": {"n_ctx": 5000}, "model_path": "m.gguf"})

    async def _complete(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.headers = request.headers
        if self.intercept and (response := await self.intercept(body)) is not None:
            return response
        return scripted(self.script, body)
