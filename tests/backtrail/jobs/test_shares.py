import asyncio
from contextlib import AsyncExitStack
from statistics import median

import pytest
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


@pytest.mark.parametrize(("slots", "usual"), [(16, 64), (64, 128), (1000, 2048)])
def test_a_server_that_queues_in_silence_is_not_sent_ever_more(slots, usual):
    limit, now, values = Limit(), 0.0, []
    for _ in range(200):
        now += limit.value / min(limit.value, slots)
        limit.review(Window(outcomes=limit.value, full=True), 8192, now)
        values.append(limit.value)
    assert (median(values), max(values)) == (usual, 2 * usual)


def test_a_limit_that_stopped_short_when_the_calls_grew_longer_finds_its_way_up():
    limit, now = Limit(), 0.0
    for window in range(30):
        now += (10 if window else 1) * limit.value / min(limit.value, 256)
        limit.review(Window(outcomes=limit.value, full=True), 8192, now)
    assert limit.value >= 256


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
