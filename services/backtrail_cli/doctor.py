"""`backtrail doctor`: each part of a set-up is tried for real."""

import shutil
from collections.abc import AsyncIterator, Iterator
from typing import Literal

import aiohttp

from backtrail.client.service import Address
from backtrail.client.tools import RemoteTools
from backtrail.errors import BacktrailError, ToolError
from backtrail.jobs import presence
from backtrail.llm.contract import breaches
from backtrail.records.base import Record
from backtrail.records.document import Scope
from backtrail_cli import wiring
from backtrail_cli.settings import Settings, secret
from backtrail_reconstruction.budget import MIN_CONTEXT_TOKENS

_LOW_DISK_BYTES = 2 * 2**30


class Finding(Record):
    check: str
    verdict: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None


def _ok(check: str, detail: str) -> Finding:
    return Finding(check=check, verdict="ok", detail=detail)


def _bad(check: str, detail: object, remedy: str, fails: bool = True) -> Finding:
    return Finding(check=check, verdict="fail" if fails else "warn", detail=str(detail), remedy=remedy)


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    with wiring.Parts(settings, patience_seconds=0) as parts:
        for finding in (*_store(settings, parts), _queue(settings)):
            yield finding
        for checks in (_indexes(settings), _model("model", settings, parts)):
            async for finding in checks:
                yield finding
        if settings.teacher_llm_base_url or settings.teacher_llm_model:
            async for finding in _model("teacher's model", settings.for_teacher(), parts):
                yield finding


def _store(settings: Settings, parts: wiring.Parts) -> Iterator[Finding]:
    try:
        hold_up = parts.database.write_now(presence.hold_up)
    except (BacktrailError, OSError) as error:
        postgres = "start Postgres, and check the host, user, password and name in BACKTRAIL_DATABASE_URL"
        yield _bad("store", error, postgres if settings.database_url else "point BACKTRAIL_HOME at a folder of yours")
        return
    yield _ok("store", f"{parts.database.shown} is up to date")
    if settings.database_url or settings.redis_url:
        remedy = "batches wait until a worker of each queue can work"
        yield _bad("workers", hold_up, remedy, False) if hold_up else _ok("workers", "each queue has one")


def _queue(settings: Settings) -> Finding:
    if settings.redis_url is None:
        return _ok("queue", "no Redis is set, so workers find jobs in the store")
    from redis import Redis, RedisError

    from backtrail.jobs.broker import redis_url

    try:
        url = redis_url(settings.redis_url, secret(None, settings.redis_password_file))
        with Redis.from_url(str(url), socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (BacktrailError, RedisError, OSError, ValueError) as error:
        return _bad("queue", error, "start Redis, and check the host, port and password in BACKTRAIL_REDIS_URL")
    return _ok("queue", f"{url.with_user(None).with_query(None)} answers")


async def _indexes(settings: Settings) -> AsyncIterator[Finding]:
    try:
        catalogue = wiring.open_catalogue(settings)
    except OSError as error:
        yield _bad("index", error, "point BACKTRAIL_HOME at a folder of yours")
        return
    if (free := shutil.disk_usage(settings.home).free) < _LOW_DISK_BYTES:
        yield _bad("disk", f"{free >> 20} MiB are free in {settings.home}", "free some, or move BACKTRAIL_HOME", False)
    version = None
    for name in catalogue.names():
        try:
            tools = catalogue.named(name)
            await tools.search(["test"], Scope(), 1)
        except (BacktrailError, OSError, ValueError) as error:
            folder = catalogue.folder / catalogue.version(name)
            yield _bad(f"index {name}", error, f"remove {folder}, then run: backtrail index FILE --name {name}")
        else:
            version = tools.version
            yield _ok(f"index {name}", f"{tools.index.manifest.documents:,} documents, version {version}")
    if not catalogue.names():
        yield _bad("index", "no corpus has a name", "for a server, run: backtrail index FILE --name NAME", False)
    if settings.tools_url:
        yield await _tools(settings, version)


async def _tools(settings: Settings, version: str | None) -> Finding:
    try:
        address = Address.of("tools service", settings.tools_url, settings.key())
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session:
            await RemoteTools(session, address, version or "none", retry_seconds=0).search(["test"], Scope(), 1)
    except ToolError as error:
        if version:
            return _bad("tools", error, "give every service the same BACKTRAIL_HOME, on a shared volume")
    except BacktrailError as error:
        return _bad("tools", error, "run `backtrail serve tools` at BACKTRAIL_TOOLS_URL, with the same API key")
    return _ok("tools", f"{address.url} answers")


async def _model(role: str, settings: Settings, parts: wiring.Parts) -> AsyncIterator[Finding]:
    """Each replica is asked alone, since together they would cover for one another."""
    urls = settings.llm_base_url.strip(", ").split(",") if settings.llm_base_url else [None]
    served = set()
    for number, url in enumerate(urls, 1):
        name = f"{role}, replica {number}" if len(urls) > 1 else role
        try:
            async with parts.backend(settings.model_copy(update={"llm_base_url": url})) as backend:
                info = backend.info
                served.add((info.name, info.context_tokens))
                about = f"{info.identity}, with a context of {info.context_tokens:,} tokens"
                small = info.context_tokens < MIN_CONTEXT_TOKENS
                yield _bad(name, about, f"serve it with {MIN_CONTEXT_TOKENS} or more") if small else _ok(name, about)
                async for clause, breach in breaches(backend):
                    check = f"{name}: {clause.name}"
                    yield _bad(check, breach, clause.remedy, clause.required) if breach else _ok(check, "yes")
        except (BacktrailError, OSError) as error:
            yield _bad(name, error, "start one with `backtrail serve inference`, and set BACKTRAIL_LLM_BASE_URL to it")
        except ModuleNotFoundError as error:
            yield _bad(
                name, f"{error.name} is not installed", "install the [local] extra, or set BACKTRAIL_LLM_BASE_URL"
            )
    if len(served) > 1:
        yield _bad(role, "the replicas differ in model or context", "start them all with the same command")
