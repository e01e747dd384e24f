"""Starting vLLM or SGLang as a child, on a private loopback port. Each has its own environment, found on the PATH."""

import asyncio
import ctypes
import os
import secrets
import shutil
import signal
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from yarl import URL

from backtrail.errors import InputError, ServiceError

ENGINES = ("vllm", "sglang", "small")
DEFAULT_MODEL = "Qwen/Qwen3-8B"
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
_SET_PARENT_DEATH_SIGNAL = 1


@dataclass(frozen=True)
class Launched:
    process: asyncio.subprocess.Process
    session: aiohttp.ClientSession
    base: URL


def choose_engine(wanted: str | None) -> str:
    if wanted is None:
        return next((engine for engine in ENGINES[:2] if shutil.which(engine)), "small")
    if (wanted := wanted.lower()) not in ENGINES:
        raise InputError(f"unknown engine {wanted!r}; choose from: {', '.join(ENGINES)}")
    if wanted != "small" and not shutil.which(wanted):
        raise InputError(
            f"{wanted} is not on the PATH; install it in an environment of its own, and add that one's bin"
        )
    return wanted


def command(engine: str, model: str, port: int, context_tokens: int | None, key: str) -> list[str]:
    """Cached tokens are reported, and JSON has no free white space, on which a model can loop until it is cut off."""
    if engine == "vllm":
        line = ["vllm", "serve", model, "--enable-prefix-caching", "--enable-prompt-tokens-details"]
        line += ["--generation-config", "vllm"]
        line += ["--structured-outputs-config", '{"backend": "xgrammar", "disable_any_whitespace": true}']
    else:
        line = ["sglang", "serve", "--model-path", model, "--enable-cache-report", "--api-key", key]
        line += ["--constrained-json-disable-any-whitespace"]
    if context_tokens:
        line += ["--max-model-len" if engine == "vllm" else "--context-length", str(context_tokens)]
    return [*line, "--host", "127.0.0.1", "--port", str(port)]


@asynccontextmanager
async def launched(
    engine: str, model: str, context_tokens: int | None, flags: Sequence[str]
) -> AsyncIterator[Launched]:
    """Yields once the engine answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, key = probe.getsockname()[1], secrets.token_hex(16)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BACKTRAIL_")}
    process = await asyncio.create_subprocess_exec(
        *command(engine, model, port, context_tokens, key),
        *flags,
        env=_ENVIRONMENT | inherited | {"VLLM_API_KEY": key},
        stdout=sys.stderr,
        start_new_session=True,
        preexec_fn=_end_with_parent if sys.platform == "linux" else None,
    )
    try:
        async with aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {key}"},
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        ) as session:
            base = URL(f"http://127.0.0.1:{port}/v1")
            while not await _answers(session, base):
                if process.returncode is not None:
                    raise ServiceError(f"{engine} ended with status {process.returncode}; its log is above")
                await asyncio.sleep(0.5)
            yield Launched(process, session, base)
    finally:
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), 15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


async def _answers(session: aiohttp.ClientSession, base: URL) -> bool:
    try:
        async with asyncio.timeout(5), session.get(base / "models") as response:
            return response.status == 200
    except (aiohttp.ClientError, TimeoutError):
        return False


def _end_with_parent() -> None:
    """So that killing this service does not leave an engine holding the GPU."""
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
