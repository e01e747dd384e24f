"""The bell between processes: Celery on Redis. A message holds the names of a queue and a batch, and nothing else."""

import asyncio
import logging
import secrets
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from celery import Celery
from celery.worker import WorkController, state
from yarl import URL

from backtrail.errors import InputError
from backtrail.jobs.bell import Bell

logger = logging.getLogger(__name__)

_TASK = "backtrail.wake"
_PAUSE_SECONDS = 0.2
_STALE_SECONDS = 30
_SOCKET = {"socket_timeout": 5, "socket_connect_timeout": 2}


def redis_url(text: str, password: str | None) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("redis", "rediss") or not url.host:
        raise InputError("Redis's URL must look like redis://:PASSWORD@HOST:PORT/0")
    return url.with_password(url.password or password)


class CeleryBell(Bell):
    def __init__(self, url: URL) -> None:
        super().__init__()
        self._rung: dict[str, str] = {}
        self._sender: asyncio.Task[None] | None = None
        self._away = False
        self._app = Celery("backtrail", broker=str(url), set_as_current=False)
        self._app.conf.update(
            accept_content=["json"],
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options=_SOCKET | {"max_retries": 0},
            broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.scheme == "rediss" else None,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
        )

    def ring(self, queue: str, batch_id: str) -> None:
        self.wake(queue)
        self._rung[queue] = batch_id
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())

    @contextmanager
    def consuming(self, queues: Sequence[str]) -> Iterator[None]:
        """Celery has no asyncio pool, so its worker runs on a thread and only wakes this event loop."""
        loop = asyncio.get_running_loop()

        def wake(queue: str, batch_id: str) -> None:
            loop.call_soon_threadsafe(self.wake, queue)

        self._app.task(name=_TASK, shared=False)(wake)
        # Celery looks a task up in the default app, whichever app received it.
        self._app.set_default()
        self._app.amqp.queues.select([_named(queue) for queue in queues])
        worker = WorkController(
            app=self._app,
            hostname=f"{secrets.token_hex(4)}@{socket.gethostname()}",
            pool_cls="solo",
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        thread = threading.Thread(target=worker.start, name="celery", daemon=True)
        thread.start()
        try:
            yield
        finally:
            state.should_stop = 0  # type: ignore[assignment]
            thread.join(2)

    async def _send_all(self) -> None:
        """Rings that come close together are sent as one."""
        while self._rung:
            rung, self._rung = self._rung, {}
            for queue, batch_id in rung.items():
                await asyncio.to_thread(self._send, queue, batch_id)
            await asyncio.sleep(1 if self._away else _PAUSE_SECONDS)

    def _send(self, queue: str, batch_id: str) -> None:
        try:
            self._app.send_task(_TASK, (queue, batch_id), queue=_named(queue), expires=_STALE_SECONDS)
        # Kombu passes on the errors of several libraries.
        except Exception as error:
            if not self._away:
                logger.warning("Redis is away (%s); workers find jobs at their heartbeats.", type(error).__name__)
            self._away = True
        else:
            self._away = False


def _named(queue: str) -> str:
    return f"backtrail.{queue}"
