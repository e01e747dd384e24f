"""The prefix cache: keys and values of recent prompts, least recently used out first."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

Tokens = NDArray[np.int64]


def shared_length(one: Tokens, other: Tokens) -> int:
    length = min(len(one), len(other))
    differences = np.flatnonzero(one[:length] != other[:length])
    return int(differences[0]) if len(differences) else length


@dataclass(eq=False)
class _Entry:
    tokens: Tokens
    storage: Tensor


class PrefixCache:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: list[_Entry] = []

    def longest(self, tokens: Tokens) -> Tensor | None:
        """Keys and values for the longest known start of `tokens`."""
        length, entry = max(
            ((shared_length(entry.tokens, tokens), entry) for entry in reversed(self._entries)),
            key=lambda match: match[0],
            default=(0, None),
        )
        if entry is None or not length:
            return None
        self._entries.remove(entry)
        self._entries.append(entry)
        return entry.storage[..., :length, :]

    def add(self, tokens: Tokens, storage: Tensor) -> None:
        # A growing transcript would otherwise leave one near copy of itself for each turn.
        self._entries = [e for e in self._entries if shared_length(e.tokens, tokens) < 0.8 * len(e.tokens)]
        self._entries.append(_Entry(tokens, storage))
        size = sum(entry.storage.nbytes for entry in self._entries)
        while size > self._max_bytes and len(self._entries) > 1:
            size -= self._entries.pop(0).storage.nbytes
