"""Refusing what would not fit in memory, before it is loaded."""

from contextlib import suppress
from pathlib import Path

import psutil

from backtrail.errors import InputError

_CGROUP = Path("/sys/fs/cgroup")


def available_bytes() -> int:
    """In a container, what its limit leaves. Cached files count as free."""
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError, KeyError):
        used = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())["anon"]
        free = min(free, int((_CGROUP / "memory.max").read_text()) - int(used))
    return free


def require_memory(needed: int, what: str, remedy: str) -> None:
    if needed > (free := available_bytes()):
        raise InputError(
            f"{what} would need about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} GiB is free; {remedy}"
        )
