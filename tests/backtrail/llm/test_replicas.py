import asyncio
from contextlib import closing

import pytest
from aiohttp import web

from backtrail.errors import ModelSetupError
from backtrail.llm.prompts import Prompt
from backtrail.llm.replicas import connect
from backtrail.llm.request import Request
from backtrail.llm.server import Endpoint
from backtrail.llm.transport import Transport
from tests.support.server import ModelServer


@pytest.fixture
def other():
    with closing(ModelServer()) as running:
        yield running


def ask(text):
    return Request.of(Prompt(text), max_tokens=5)


async def test_calls_are_spread_and_one_prefix_stays_on_one_replica(server, other):
    async with connect(Endpoint(f"{server.url}, {other.url}")) as backend:
        for question in range(10):
            await backend.complete(ask(f"{'draft ' * 100}{question}"))
        assert sorted([len(server.bodies), len(other.bodies)]) == [0, 10]
        await asyncio.gather(*(backend.complete(ask(str(n))) for n in range(100)))
    assert min(len(server.bodies), len(other.bodies)) >= 40


@pytest.mark.parametrize("fault", ["down from the start", "goes down", "answers 500"])
async def test_one_bad_replica_fails_no_call(server, other, fault):
    async def broken(body):
        return web.Response(status=500)

    other.intercept = broken
    if fault == "down from the start":
        other.stop()
    async with connect(Endpoint(f"{server.url},{other.url}")) as backend:
        if fault == "goes down":
            other.stop()
        transport = Transport(backend, pause_seconds=0.001)
        await asyncio.gather(*(transport.send(ask(str(n))) for n in range(60)))
    assert transport.spent.calls >= 60


async def test_replicas_of_different_weights_are_refused(server, other):
    other.cards[0]["root"] = "/models/other"
    with pytest.raises(ModelSetupError, match="/models/other"):
        async with connect(Endpoint(f"{server.url},{other.url}")):
            pass


async def test_a_server_that_comes_back_with_other_weights_answers_nothing_in_the_old_name(server):
    async with connect(Endpoint(server.url)) as backend:
        server.stop()
        server.cards[0]["root"] = "/models/other"
        waiting = asyncio.create_task(Transport(backend, pause_seconds=0.001).send(ask("a")))
        await asyncio.sleep(0.2)
        server.start()
        with pytest.raises(ModelSetupError):
            await waiting
    assert server.bodies == []
