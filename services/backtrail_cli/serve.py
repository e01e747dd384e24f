"""`backtrail serve`: a service over HTTP."""

import asyncio
import logging
import socket
from contextlib import suppress

import uvicorn

from backtrail.errors import InputError, NoServerError
from backtrail.web.guards import is_loopback
from backtrail_cli.settings import Settings
from backtrail_cli.teacher import open_teacher
from backtrail_teacher.routes import teacher_app

logger = logging.getLogger(__name__)
_CALIBRATION_WAIT_SECONDS = 20


async def serve(settings: Settings, service: str | None, host: str, port: int) -> None:
    if service not in (None, "teacher"):
        raise InputError(f"unknown service {service!r}; choose from: teacher")
    api_key = settings.api_key.get_secret_value() if settings.api_key else None
    if not api_key and not is_loopback(host):
        raise InputError(f"set BACKTRAIL_API_KEY to serve on {host}; without a key, only loopback is allowed")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error

    with listener:
        async with open_teacher(settings) as teacher:
            readiness = teacher.service.readiness
            # Groups with a hit need no model, and the model may simply be slower to start than we are.
            with suppress(NoServerError):
                await readiness.model()
            await asyncio.wait([readiness.start()], timeout=_CALIBRATION_WAIT_SECONDS)
            logger.info("The teacher is at http://%s:%d", host, listener.getsockname()[1])
            app = teacher_app(teacher.service, teacher.policies, api_key)
            config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=10)
            await uvicorn.Server(config).serve([listener])
