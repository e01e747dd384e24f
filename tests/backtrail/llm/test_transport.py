import asyncio
import random

import pytest
from aiohttp import web

from backtrail.errors import CallError, ModelOutageError
from backtrail.llm.prompts import Prompt
from backtrail.llm.replicas import connect
from backtrail.llm.request import Request
from backtrail.llm.server import Endpoint
from backtrail.llm.transport import MAX_FAILURES, Transport
from tests.support.server import completion

ASK = Request.of(Prompt("Hello"), max_tokens=5)


class Slots:
    """A server that takes so many calls at once, refuses the rest, and fails some at random."""

    def __init__(self, slots, faults=0.0):
        self.slots, self.faults, self.busy, self.random = slots, faults, 0, random.Random(0)

    async def __call__(self, body):
        if self.busy >= self.slots or self.random.random() < self.faults:
            return web.Response(status=429)
        self.busy += 1
        await asyncio.sleep(0.02)
        self.busy -= 1
        return None


async def settled_limit(server, calls):
    async with connect(Endpoint(server.url)) as backend:
        transport = Transport(backend, pause_seconds=0.01)
        await asyncio.gather(*(transport.send(ASK) for _ in range(calls)))
    assert transport.spent.calls == calls
    return transport.capacity.limit


async def test_the_limit_falls_to_what_a_small_server_takes(server):
    server.intercept = Slots(4)
    assert await settled_limit(server, 400) <= 12


async def test_the_limit_rises_on_a_large_server_despite_stray_refusals(server):
    server.intercept = Slots(10_000, faults=0.03)
    assert await settled_limit(server, 1200) >= 64


@pytest.mark.parametrize("failure", [lambda: web.Response(status=500), lambda: completion("half", finish="abort")])
async def test_a_failed_call_is_retried_and_at_last_given_up(server, failure):
    def asked():
        return [body for body in server.bodies if body["max_tokens"] == ASK.max_tokens]

    async def intercept(body):
        return None if len(asked()) == 3 or body["max_tokens"] == 1 else failure()

    server.intercept = intercept
    async with connect(Endpoint(server.url)) as backend:
        transport = Transport(backend, pause_seconds=0.001)
        assert (await transport.send(ASK)).choices[0].text == "Yes"
        with pytest.raises(CallError):
            await transport.send(ASK)
    assert len(asked()) == 3 + MAX_FAILURES


async def test_an_absent_server_is_waited_for_and_then_reported(server):
    async with connect(Endpoint(server.url)) as backend:
        server.stop()
        with pytest.raises(ModelOutageError):
            await Transport(backend, pause_seconds=0.01, outage_seconds=0.1).send(ASK)
        waiting = asyncio.create_task(Transport(backend, pause_seconds=0.001).send(ASK))
        await asyncio.sleep(0.3)
        server.start()
        assert (await waiting).choices[0].text == "Yes"


async def test_a_server_that_fails_everything_is_away_and_no_request_is_blamed(server):
    async def broken(body):
        return web.Response(status=500) if len(server.bodies) < 6 * MAX_FAILURES else None

    server.intercept = broken
    async with connect(Endpoint(server.url)) as backend:
        assert (await Transport(backend, pause_seconds=1e-7).send(ASK)).choices[0].text == "Yes"
