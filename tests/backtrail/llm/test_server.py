import pytest
from aiohttp import web

from backtrail.errors import ContextOverflowError, InputError, ModelSetupError, RefusedError
from backtrail.llm.prompts import Prompt
from backtrail.llm.replicas import connect
from backtrail.llm.request import OverloadError, Request, TransientError
from backtrail.llm.server import Endpoint
from tests.support.server import completion

ASK = Request.of(Prompt("Say something.", prefill="It is"), max_tokens=9, stop=(".",), seed=7)


def answer(server, make):
    async def intercept(body):
        return make()

    server.intercept = intercept


async def complete(server, request=ASK, **endpoint):
    async with connect(Endpoint(server.url, **endpoint)) as backend:
        return await backend.complete(request)


async def describe(url, **endpoint):
    async with connect(Endpoint(url, **endpoint)) as backend:
        return backend.info


@pytest.mark.parametrize("owner", ["vllm", "sglang"])
async def test_a_gpu_server_gets_every_sampling_value_and_continues_the_prefill(server, owner):
    server.cards[0]["owned_by"] = owner
    reply = await complete(server)
    body = server.bodies[0]
    assert body["messages"][-1] == {"role": "assistant", "content": "It is"}
    assert (body["continue_final_message"], body["add_generation_prompt"]) == (True, False)
    assert {"temperature", "top_p", "top_k", "min_p", "repetition_penalty"} <= body.keys()
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert reply.usage.cached_tokens == 4


async def test_a_seed_is_sent_only_when_asked_for(server):
    await complete(server)
    await complete(server, send_seed=True)
    assert [body.get("seed") for body in server.bodies] == [None, 7]


async def test_an_unknown_server_gets_only_standard_fields_and_is_told_the_first_words(server):
    server.cards = [{"id": "other"}]
    answer(server, lambda: completion("<think>Hm.</think>\nIt is sunny. And", finish="length"))
    (choice,) = (await complete(server)).choices
    assert not {"top_k", "chat_template_kwargs", "continue_final_message"} & server.bodies[0].keys()
    assert server.bodies[0]["messages"][-1]["content"].endswith("It is")
    assert (choice.text, choice.finish) == (" sunny", "stop")


async def test_the_identity_follows_the_weights_and_not_just_the_name(server):
    first = await describe(server.url)
    server.cards[0]["root"] = "/models/round-2"
    second, revised = await describe(server.url), await describe(server.url, revision="b")
    assert len({first.identity, second.identity, revised.identity}) == 3


async def test_the_context_comes_from_an_adapters_parent_or_from_the_llama_server_properties(server):
    server.cards.append({"id": "tuned", "owned_by": "vllm", "parent": "scripted", "root": "/adapters/1"})
    assert (await describe(server.url, model="tuned")).context_tokens == 8192
    server.cards = [{"id": "m", "owned_by": "llamacpp"}]
    assert (await describe(server.url.removesuffix("/v1"))).context_tokens == 5000


async def test_several_models_need_a_choice(server):
    server.cards.append({"id": "second"})
    with pytest.raises(InputError, match="pass --model; it serves: scripted, second"):
        await describe(server.url)


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (400, {"error": {"message": "This model's maximum context length is 9"}}, ContextOverflowError),
        (400, {"object": "error", "message": "longer than the maximum model length"}, ContextOverflowError),
        (400, {"error": {"type": "exceed_context_size_error", "message": "too big"}}, ContextOverflowError),
        (400, {"error": "no such field"}, RefusedError),
        (401, {}, ModelSetupError),
        (429, {}, OverloadError),
        (500, {}, TransientError),
        (200, {"choices": []}, TransientError),
    ],
)
async def test_failures_are_typed(server, status, body, error):
    answer(server, lambda: web.json_response(body, status=status))
    with pytest.raises(error) as raised:
        await complete(server)
    assert raised.type is error


async def test_secrets_stay_out_of_errors(server):
    answer(server, lambda: web.json_response({"error": {"message": "bad key sesame"}}, status=400))
    with pytest.raises(RefusedError, match=r"bad key \*\*\*"):
        await complete(server, api_key="sesame")
    assert server.headers["Authorization"] == "Bearer sesame"
    with pytest.raises(InputError, match="has no model") as raised:
        await describe(server.url.replace("//", "//user:sesame@"), model="absent")
    assert "sesame" not in str(raised.value)
