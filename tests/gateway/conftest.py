from contextlib import closing
from dataclasses import dataclass

import httpx
import pytest

from backtrail.client.gateway import Gateway
from tests.support.cluster import new_database
from tests.support.command import Command
from tests.support.pipeline import CORPUS
from tests.support.server import ModelServer

KEY = "sesame-key"


@dataclass
class Served:
    url: str
    model: ModelServer
    command: Command
    client: Gateway
    http: httpx.Client
    log: object


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def _served(request, tmp_path_factory):
    with closing(ModelServer()) as model:
        command = Command(tmp_path_factory.mktemp("served"), model.url)
        command.environment |= {
            "BACKTRAIL_API_KEY": KEY,
            "BACKTRAIL_PRICES": '{"prompt": 2, "cached": 1, "completion": 8}',
        }
        if request.param == "postgres":
            command.environment["BACKTRAIL_DATABASE_URL"] = new_database(request.getfixturevalue("postgres"))
        with (
            command.serving("serve", "--base-url", model.url, BACKTRAIL_LEASE_SECONDS="5") as (url, process),
            Gateway(url, KEY) as client,
            httpx.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=120) as http,
        ):
            command.environment["BACKTRAIL_URL"] = url
            client.add_corpus("papers", files=[CORPUS])
            yield Served(url, model, command, client, http, process.log)
        assert process.returncode == 0


@pytest.fixture
def served(_served):
    """`backtrail serve`, on each database, with no batch in it."""
    yield _served
    _served.model.intercept = None
    for batch in list(_served.client.batches()):
        _served.client.delete(batch.id)
    _served.model.bodies.clear()
