import asyncio

import pytest

from backtrail.errors import ContextOverflowError
from backtrail.llm.request import Choice, Reply, TransientError, UnreachableError
from backtrail.records.usage import Usage
from tests.support.script import ScriptedBackend
from tests.support.teacher import PARTIAL, SUFFICIENT, USELESS, Reader, group, plain, score, service_on

HIT = group(plain(answer="Blue Danube"), plain(SUFFICIENT))
NEEDS_STAGE_B = plain("It is named Danube here. The Blue Danube is long.")


async def down(request):
    raise UnreachableError("no route")


async def erring(request):
    raise TransientError("500")


async def hanging(request):
    await asyncio.sleep(600)


async def rubbish(request):
    return Reply(choices=[Choice(text="%$#", finish="stop")], usage=Usage(calls=1))


async def rambling(request):
    return Reply(choices=[Choice(text="Blue Danube and", finish="length")], usage=Usage(calls=1))


class Faulty(ScriptedBackend):
    """Has the fault for requests that hold `marker`, until the fault is taken away."""

    def __init__(self, fault, marker=""):
        super().__init__(Reader())
        self.fault, self.marker = fault, marker

    async def complete(self, request):
        broken = self.fault and self.marker in request.messages[0].content + request.prefill
        return await (self.fault(request) if broken else super().complete(request))


@pytest.mark.parametrize("policy", ["fast", "paper"])
@pytest.mark.parametrize("fault", [down, erring, hanging, rubbish])
async def test_a_failing_model_leaves_rollouts_unscored_hits_right_and_no_trace_in_the_cache(fault, policy):
    backend = Faulty(fault)
    service, fallback = service_on(backend, policy), group(plain(SUFFICIENT), plain())
    hit, missed = (await score(service, HIT, fallback, deadline_seconds=0.3)).groups
    assert [rollout.advantage for rollout in hit.rollouts] == pytest.approx([0.7071, -0.7071], abs=1e-4)
    unscored, empty = missed.rollouts
    assert (unscored.status, unscored.reward, unscored.advantage, bool(unscored.error)) == (None, None, 0, True)
    assert (empty.status, empty.reward, empty.advantage, empty.error) == ("I", 0, 0, None)
    backend.fault = None
    assert (await score(service, fallback)).groups[0].rollouts[0].reward == 0.2


async def test_an_unscored_rollout_is_left_out_of_the_mean():
    service = service_on(Faulty(erring, PARTIAL))
    (scored,) = (await score(service, group(plain(SUFFICIENT), plain(PARTIAL), plain(USELESS)))).groups
    assert [rollout.advantage for rollout in scored.rollouts] == pytest.approx([0.0707, 0, -0.0707], abs=1e-4)


@pytest.mark.parametrize("fault", [down, hanging, rubbish, rambling, None])
async def test_a_failed_stage_b_leaves_stage_a(fault):
    service = service_on(Faulty(fault, "Reference answer"), deadline_seconds=0.3)
    (scored,) = (await score(service, group(NEEDS_STAGE_B))).groups[0].rollouts
    assert (scored.status, scored.teacher_answer) == ("S", "Danube" if fault else "Blue Danube")
    assert ("stage_b_failed" in scored.flags) == (fault in (down, hanging))


async def test_evidence_that_makes_the_teacher_ramble_is_still_scored():
    service = service_on(Faulty(rambling, "as few words as possible"))
    (scored,) = (await score(service, group(plain(SUFFICIENT), references=["Amazon"]))).groups[0].rollouts
    assert (scored.reward, scored.flags) == (0.1, ("invalid_answer",))


async def test_evidence_is_cut_further_if_the_server_counts_more_tokens_than_we_did():
    class Strict(ScriptedBackend):
        async def complete(self, request):
            if len(request.messages[0].content) > 3000:
                raise ContextOverflowError("too long")
            return await super().complete(request)

    sent = plain(f"The river. {SUFFICIENT}", "other words " * 1000)
    assert (await score(service_on(Strict(Reader())), group(sent))).groups[0].rollouts[0].reward == 0.2


async def test_one_requests_deadline_does_not_fail_another_that_shares_its_call():
    class Slow(ScriptedBackend):
        async def complete(self, request):
            await asyncio.sleep(0.3)
            return await super().complete(request)

    service, sent = service_on(Slow(Reader())), group(plain(USELESS))
    hasty, patient = await asyncio.gather(score(service, sent, deadline_seconds=0.1), score(service, sent))
    assert [reply.groups[0].rollouts[0].reward for reply in (hasty, patient)] == [None, 0]
