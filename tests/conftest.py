import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from backtrail.store.database import Database
from tests.support.command import Command
from tests.support.pipeline import CORPUS, example_artifacts, read_jsonl, toolbox
from tests.support.server import ModelServer
from tests.support.teacher import Reader, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("BACKTRAIL_TEST_DATA")):
        pytest.skip("set BACKTRAIL_TEST_DATA to the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return toolbox(tmp_path_factory.mktemp("examples"), read_jsonl(CORPUS))


@pytest.fixture(scope="session")
def artifacts():
    return example_artifacts()


@pytest.fixture
def server():
    with closing(ModelServer()) as running:
        yield running


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "store.db")) as opened:
        yield opened


@pytest.fixture
def backtrail(tmp_path, server):
    return Command(tmp_path, server.url)


@pytest.fixture(scope="session")
def teacher_url(tmp_path_factory):
    """A running teacher service, whose model is the scripted reader."""
    with closing(ModelServer()) as model:
        model.script = Reader()
        with serving(Command(tmp_path_factory.mktemp("teacher"), model.url)) as (url, _):
            yield url
