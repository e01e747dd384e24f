"""Polite requests to a public service: within its rate, backing off when told to, and never twice for one thing."""

import random
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import httpx
import orjson
from filelock import FileLock

from backtrail.errors import BacktrailError, ServiceError
from backtrail.records.base import digest

MAX_BYTES = 512 * 2**20
LISTING_SECONDS = 86_400.0
"""How long a listing, which may change, is taken from the cache. A document is kept for good."""
_ATTEMPTS = 6
_LONGEST_PAUSE_SECONDS = 120


class AbsentError(BacktrailError):
    """The service does not have this, or not in a form that can be used. Other items may still be fetched."""


@dataclass(frozen=True)
class Source:
    name: str
    base_url: str
    interval_seconds: float
    cache: Path
    client: httpx.Client
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def get(self, path: str, query: Mapping[str, str | int] | None = None, fresh_seconds: float | None = None) -> Path:
        """The reply's file in the cache."""
        url = httpx.URL(f"{self.base_url.rstrip('/')}/{path}", params=query)
        self.cache.mkdir(parents=True, exist_ok=True)
        file = self.cache / digest(str(url))
        if file.exists() and (fresh_seconds is None or time.time() - file.stat().st_mtime < fresh_seconds):
            return file
        for attempt in range(_ATTEMPTS):
            asked, problem = self._attempt(url, file)
            if problem is None:
                return file
            if asked > _LONGEST_PAUSE_SECONDS:
                raise ServiceError(f"{self.name} allows no more requests for {asked:.0f} s; the same command goes on")
            time.sleep(asked + self.interval_seconds * 2**attempt * random.uniform(0.5, 1))
        raise ServiceError(f"{self.name} gave no usable reply ({problem}); the same command goes on from here")

    def json(self, path: str, query: Mapping[str, str | int] | None = None) -> Any:
        file = self.get(path, query, LISTING_SECONDS)
        try:
            return orjson.loads(file.read_bytes())
        except ValueError as error:
            file.unlink()
            raise ServiceError(f"{self.name} did not answer with JSON") from error

    def _attempt(self, url: httpx.URL, file: Path) -> tuple[float, str | None]:
        """How long the service asks us to wait, and what went wrong."""
        # Under a lock file, so that all commands on this home keep to one connection and one rate.
        with FileLock(self.cache / f"{self.name}.lock"):
            stamp = self.cache / f"{self.name}.last"
            since = time.time() - stamp.stat().st_mtime if stamp.exists() else self.interval_seconds
            time.sleep(max(0.0, self.interval_seconds - max(since, 0.0)))
            try:
                return self._download(url, file)
            except httpx.HTTPError as error:
                return 0.0, type(error).__name__
            finally:
                stamp.touch()

    def _download(self, url: httpx.URL, file: Path, redirects: int = 3) -> tuple[float, str | None]:
        with self.client.stream("GET", url, headers=self.headers) as response:
            status, headers = response.status_code, response.headers
            # A key goes with the request, so only a redirect within the service's own domain is followed.
            onward = response.next_request.url if response.next_request and redirects else None
            if onward and f".{onward.host}".endswith(f".{url.host.removeprefix('export.')}"):
                return self._download(onward, file, redirects - 1)
            if status == 429 or status >= 500:
                spent = headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset")
                pause = spent or headers.get("Retry-After", "")
                return float(pause) if pause.isdecimal() else 0.0, f"status {status}"
            # Asking again after a 403 makes EDGAR's block last longer.
            if status in (401, 403):
                raise ServiceError(
                    f"{self.name} answered {status}; check its key or your contact, and wait ten minutes"
                )
            if status != 200:
                raise AbsentError(f"{self.name} answered {status}")
            self._save(response, file)
        return 0.0, None

    def _save(self, response: httpx.Response, file: Path) -> None:
        with NamedTemporaryFile(dir=self.cache) as partial:
            for chunk in response.iter_bytes():
                partial.write(chunk)
                if partial.tell() > MAX_BYTES:
                    raise AbsentError(f"is over {MAX_BYTES >> 20} MiB")
            partial.flush()
            file.unlink(missing_ok=True)
            file.hardlink_to(partial.name)
