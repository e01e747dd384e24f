import asyncio

import pytest

from backtrail.llm.batching import Batcher


async def test_requests_share_batches_and_a_small_one_does_not_wait_for_a_large_one():
    batches = []
    batcher = Batcher(lambda items: batches.append(items) or [-item for item in items], size=8, lanes=1)
    asked = [list(range(100)), [1000], [2000], []]
    assert await asyncio.gather(*map(batcher.map, asked)) == [[-item for item in items] for items in asked]
    assert {1000, 2000, 0} <= set(batches[0])
    assert len(batches) == 13


async def test_a_failed_batch_fails_its_requests_and_the_lane_goes_on():
    batcher = Batcher(lambda items: [1 / item for item in items], size=2, lanes=1)
    with pytest.raises(ZeroDivisionError):
        await batcher.map([1, 0, 1, 1, 1])
    assert await batcher.map([2, 4, 5]) == [0.5, 0.25, 0.2]
