import asyncio
import math

import pytest
from pydantic import BaseModel

from backtrail.errors import ContextOverflowError, InvalidReplyError, RefusedError
from backtrail.llm.model import ATTEMPTS, Model
from backtrail.llm.prompts import Prompt
from backtrail.llm.request import Choice, ModelInfo, Reply, Request
from backtrail.llm.transport import Transport
from backtrail.records.usage import Usage
from tests.support.pipeline import model_on

QUESTION = Prompt("Is it so?")
ASK = Request.of(QUESTION, max_tokens=20)


class Count(BaseModel):
    count: int


class Replies:
    def __init__(self, *replies, identity="m@1"):
        self.info = ModelInfo(name="m", identity=identity, context_tokens=100)
        self.replies, self.requests = list(replies), []

    async def complete(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        choice = Choice(text=reply, finish="stop") if isinstance(reply, str) else reply
        return Reply(choices=[choice], usage=Usage(calls=1))


async def test_a_cut_off_reply_is_never_accepted_even_if_it_parses():
    backend = Replies(Choice(text='{"count": 1}', finish="length"), '{"count": 12}')
    assert await model_on(backend).structured("p", ASK, Count) == [Count(count=12)]
    assert [request.max_tokens for request in backend.requests] == [20, 40]


async def test_replies_of_the_wrong_shape_end_in_an_error_that_says_why():
    with pytest.raises(InvalidReplyError, match="count"):
        await model_on(Replies("not json", "", '{"count": "many"}')).structured("p", ASK, Count)


async def test_the_journal_replays_unusable_replies_and_a_retry_asks_past_them():
    backend = Replies(*["rubbish"] * ATTEMPTS, '```json\n{"count": 3}\n```')
    model = model_on(backend)
    for _ in range(2):
        with pytest.raises(InvalidReplyError):
            await model.structured("p", ASK, Count)
    assert len(backend.requests) == ATTEMPTS
    assert await model.after_failures(1).structured("p", ASK, Count) == [Count(count=3)]


async def test_a_call_is_shared_only_if_the_request_seed_and_weights_are_the_same():
    model = model_on(Replies("one", "two", "three"))
    assert await asyncio.gather(model.write("p", ASK), model.write("p", ASK)) == [["one"], ["one"]]
    assert await model.write("p", ASK.model_copy(update={"seed": 1})) == ["two"]
    assert await model.write("p", Request.of(Prompt("Is it not?"), max_tokens=20)) == ["three"]
    retrained = Model(Transport(Replies("four", identity="m@2")), model.journal)
    assert await retrained.write("p", ASK) == ["four"]


async def test_samples_are_asked_for_singly_where_the_server_gives_one():
    backend = Replies("a", "b", "c")
    assert await model_on(backend).write("p", ASK.model_copy(update={"samples": 3})) == ["a", "b", "c"]
    assert {request.samples for request in backend.requests} == {1}


async def test_the_budget_is_fitted_to_the_context_before_the_call():
    backend = Replies("fits")
    await model_on(backend).write("p", Request.of(QUESTION, max_tokens=500))
    assert backend.requests[0].max_tokens < 100
    with pytest.raises(ContextOverflowError):
        await model_on(backend).write("p", Request.of(Prompt("word " * 200), max_tokens=5))


async def test_label_probabilities_pool_spellings_and_ignore_other_tokens():
    top = [(token, math.log(p)) for token, p in [("Yes", 0.2), (" yes", 0.1), ("Part", 0.1), ("No", 0.1), ("Not", 0.5)]]
    backend = Replies(Choice(text="Not", finish="length", first_token=top))
    verdict = await model_on(backend).choose("p", QUESTION, ("yes", "partly", "no"))
    assert verdict.probabilities == pytest.approx({"yes": 0.6, "partly": 0.2, "no": 0.2})


@pytest.mark.parametrize("first", [RefusedError("no logprobs"), Choice(text="The", finish="length")])
async def test_without_a_label_in_the_first_token_the_verdict_is_asked_as_json(first):
    verdict = await model_on(Replies(first, '{"answer": "no"}')).choose("p", QUESTION, ("yes", "no"))
    assert verdict.probabilities == {"yes": 0, "no": 1}
