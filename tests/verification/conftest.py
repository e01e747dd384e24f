import pytest

from tests.support.pipeline import Pipeline


@pytest.fixture
def pipeline(tools):
    return Pipeline(tools)


@pytest.fixture
async def sound(pipeline, artifacts):
    """A trace that passes, and its anchor."""
    return await pipeline.reconstruct(artifacts[0])
