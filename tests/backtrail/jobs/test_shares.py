import asyncio
from contextlib import AsyncExitStack

from hypothesis import given
from hypothesis import strategies as st

from backtrail.jobs.shares import Ledger, Share, SharedCapacity, fair_parts
from backtrail.llm.capacity import Limit, Window


@given(st.integers(0, 300), st.lists(st.integers(0, 400), min_size=1, max_size=8))
def test_the_whole_limit_is_shared_out_and_nobody_goes_short_for_a_larger_part(total, wants):
    parts = fair_parts(total, wants)
    assert sum(parts) == total
    assert all(part >= want or part >= max(parts) - 1 for part, want in zip(parts, wants, strict=True))


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 99)), max_size=60))
def test_grants_never_add_up_to_more_than_the_ceiling(reports):
    ledger, grants = Ledger(), {}
    for worker, wanted in reports:
        grants[worker] = ledger.settle(worker, Share(20, wanted, grants.get(worker, 0)), Window(outcomes=30), 1.0)
        assert sum(grants.values()) <= 20


def test_a_dead_workers_part_comes_back():
    ledger = Ledger()
    assert ledger.settle("dead", Share(20, 99, 0), Window(), 0.0) == 20
    assert [ledger.settle("live", Share(20, 99, 0), Window(), at) for at in (5.0, 11.0)] == [0, 20]


def test_a_server_that_queues_in_silence_is_not_sent_ever_more():
    def settled(slots):
        limit, now = Limit(), 0.0
        for _ in range(40):
            now += limit.value / min(limit.value, slots)
            limit.review(Window(outcomes=limit.value, full=True), 4096, now)
        return limit.value

    assert (settled(64), settled(1000)) == (256, 2048)


def test_an_outage_leaves_the_limit_as_it_was():
    limit = Limit(value=200)
    limit.review(Window(outcomes=500, strained=500, refused=500), 1024, 1.0)
    assert limit.value == 200


async def test_workers_on_one_store_keep_to_one_ceiling_and_all_get_calls(database):
    in_flight = most = 0

    async def call(capacity):
        nonlocal in_flight, most
        await capacity.acquire()
        most = max(most, in_flight := in_flight + 1)
        await asyncio.sleep(0.02)
        in_flight -= 1
        capacity.release()

    async with AsyncExitStack() as stack:
        workers = [await stack.enter_async_context(SharedCapacity(database, "m", 6).kept_up()) for _ in range(3)]
        await asyncio.gather(*(call(worker) for worker in workers for _ in range(80)))
    assert most == 6
