"""Listening on a port, and stopping cleanly on a signal."""

import asyncio
import faulthandler
import logging
import signal
import socket
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from backtrail.errors import InputError
from backtrail.web.guards import is_loopback

logger = logging.getLogger(__name__)

_HUNG_SECONDS = 600


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again, and end the process before the workers have let go of their jobs."""
        yield


def server_of(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        backlog=4096,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    return _Server(config)


def bind(host: str, port: int, api_key: str | None) -> socket.socket:
    """Connections are refused until the server is ready."""
    if not api_key and not is_loopback(host):
        raise InputError(f"set BACKTRAIL_API_KEY to serve on {host}; without a key, only loopback is allowed")
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    return listener


async def until_stopped(
    served: tuple[FastAPI, socket.socket] | None, stopping: asyncio.Event, vital: Sequence[Awaitable[object]]
) -> None:
    """Until a signal comes, or something vital ends, whose error is then raised."""
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    own = [asyncio.create_task(stopping.wait()), asyncio.create_task(_watch_for_hang())]
    watched, server = [*own, *map(asyncio.ensure_future, vital)], None
    if served:
        app, listener = served
        server = server_of(app)
        watched.append(asyncio.create_task(server.serve([listener])))
        host, port = listener.getsockname()[:2]
        logger.info("%s is at http://%s:%d", app.title, f"[{host}]" if ":" in host else host, port)
    ended, _ = await asyncio.wait(watched, return_when=asyncio.FIRST_COMPLETED)
    logger.info("Stopping.")
    stopping.set()
    own[1].cancel()
    if server:
        server.should_exit = True
        await watched[-1]
    for task in ended:
        task.result()


async def _watch_for_hang() -> None:
    """A process whose loop is stuck prints where, and ends, so that its supervisor can start it again."""
    try:
        while True:
            faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
            await asyncio.sleep(10)
    finally:
        faulthandler.cancel_dump_traceback_later()
