"""One model behind one or more servers, as one backend."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from backtrail.errors import ModelSetupError, NoServerError
from backtrail.llm.request import BrokenError, ModelInfo, Reply, Request, TransientError, UnreachableError
from backtrail.llm.server import Endpoint, Server, base_url, shown
from backtrail.llm.sharing import Shared

_CHECK_SECONDS = 30.0
_FAILURES_BEFORE_REST = 3
_REST_SECONDS = 2.0
_PREFIX_CHARACTERS = 400


@dataclass
class _Replica:
    server: Server
    doubted: bool
    """It has been away, and may have come back with other weights."""
    checked_at: float
    in_flight: int = 0
    failures: int = 0
    rests_until: float = 0.0


class Replicas:
    def __init__(self, servers: Sequence[Server], found: Sequence[ModelInfo | None]) -> None:
        first = next(info for info in found if info)
        self.info = first.model_copy(update={"max_in_flight": first.max_in_flight * len(servers)})
        self._checks: Shared[None] = Shared()
        now = time.monotonic()
        self._replicas = [_Replica(server, info is None, now) for server, info in zip(servers, found, strict=True)]
        for server, info in zip(servers, found, strict=True):
            self._require_same(server, info or first)

    async def complete(self, request: Request) -> Reply:
        replica = self._chosen(request)
        replica.in_flight += 1
        try:
            if replica.doubted or time.monotonic() - replica.checked_at > _CHECK_SECONDS:
                replica.checked_at = time.monotonic()
                await self._checks.result(replica.server.shown, lambda: self._check(replica))
            reply = await replica.server.complete(request)
        except TransientError as error:
            replica.doubted |= isinstance(error, UnreachableError | BrokenError)
            replica.failures += 1
            if replica.failures >= _FAILURES_BEFORE_REST or isinstance(error, UnreachableError):
                replica.rests_until = time.monotonic() + _REST_SECONDS
            raise
        finally:
            replica.in_flight -= 1
        replica.failures = 0
        return reply

    def _chosen(self, request: Request) -> _Replica:
        """The one that saw this prefix before, unless it is much busier than another."""
        now = time.monotonic()
        ready = [replica for replica in self._replicas if replica.rests_until <= now] or self._replicas
        if len(ready) == 1:
            return ready[0]
        prefix = next((m.content for m in request.messages if m.role == "user"), "")[:_PREFIX_CHARACTERS]
        home = max(ready, key=lambda replica: hash(replica.server.shown + prefix))
        idlest = min(ready, key=lambda replica: replica.in_flight)
        return home if home.in_flight <= 1.1 * idlest.in_flight + 1 else idlest

    async def _check(self, replica: _Replica) -> None:
        """Otherwise a new model's replies would be journalled, and its trajectories signed, as the old one's."""
        try:
            self._require_same(replica.server, await replica.server.discover())
        except NoServerError as error:
            if replica.doubted:
                raise UnreachableError(str(error)) from error
        except ModelSetupError:
            replica.doubted = True
            raise
        replica.doubted = False

    def _require_same(self, server: Server, info: ModelInfo) -> None:
        ours, theirs = (f"{i.identity} with a context of {i.context_tokens}" for i in (self.info, info))
        if ours != theirs:
            raise ModelSetupError(f"{server.shown} serves {theirs}, where the model in use is {ours}")


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Replicas]:
    """One replica that answers is enough. The others join when they come up."""
    bases = [base_url(text) for text in endpoint.base_url.strip(", ").split(",")]
    headers = {"Content-Type": "application/json"}
    if endpoint.api_key:
        bases = [base.with_user(None) for base in bases]
        headers["Authorization"] = f"Bearer {endpoint.api_key.strip()}"
    async with aiohttp.ClientSession(
        headers=headers,
        timeout=aiohttp.ClientTimeout(total=endpoint.timeout_seconds, sock_connect=20),
        # Servers close an idle connection after 5 s, and reusing one just then fails the request.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
    ) as session:
        servers = [Server(session, endpoint, base, min(map(shown, bases))) for base in bases]
        found = await asyncio.gather(*(server.discover() for server in servers), return_exceptions=True)
        errors = [error for error in found if isinstance(error, BaseException)]
        for error in errors:
            if not isinstance(error, NoServerError) or len(errors) == len(servers):
                raise error
        yield Replicas(servers, [info if isinstance(info, ModelInfo) else None for info in found])
