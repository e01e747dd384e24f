"""The compose file's services as processes, on free loopback ports."""

import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from backtrail.client.gateway import Gateway
from deploy.cluster import Cluster
from deploy.compose import read_services

SERVICES = set(read_services({}, "external"))


@contextmanager
def cluster(model_url=None, only=None, settings=None, profile="external", **variables):
    # Not under pytest's own folder, which the user that Postgres runs as may not enter.
    with tempfile.TemporaryDirectory(prefix="backtrail-") as folder:
        variables |= {"BACKTRAIL_LLM_BASE_URL": model_url} if model_url else {}
        with Cluster(Path(folder), variables, profile, only=only, settings=settings) as running:
            yield running


def gateway_of(running):
    return Gateway(running.url("gateway"), running.secret("api_key"))


def database_url(running, name="backtrail"):
    address = f"127.0.0.1:{running.containers['postgres'].port}"
    return f"postgresql://backtrail:{running.secret('database_password')}@{address}/{name}"


def new_database(running):
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(database_url(running), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return database_url(running, name)
