"""Attention over a ragged batch, plugged into transformers.

The tokens of all running requests pass through the model as one unpadded row, so the matrix products are
batched. Only attention is computed request by request, each against its own keys and values.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from transformers import AttentionInterface

IMPLEMENTATION = "backtrail_ragged"
PROMPT = -1


class KeyValues:
    """One request's cache. Its samples share the prompt's slots and interleave their own after them."""

    def __init__(self, storage: Tensor) -> None:
        self.storage = storage
        """[layer, key or value, 1, head, slot, width]"""
        self.layers = [(layer[0], layer[1]) for layer in storage]
        slots = storage.shape[4]
        self.owner = torch.empty(slots, dtype=torch.long, device=storage.device)
        self.position = torch.empty(slots, dtype=torch.long, device=storage.device)
        self.length = 0

    def adopt(self, prefix: Tensor) -> None:
        self.length = prefix.shape[4]
        self.storage[..., : self.length, :] = prefix
        self.owner[: self.length] = PROMPT
        self.position[: self.length] = torch.arange(self.length)

    def extend(self, owners: Sequence[int], positions: Sequence[int]) -> "Span":
        span = Span(self, self.length, self.length + len(owners))
        self.owner[span.start : span.end] = torch.tensor(owners)
        self.position[span.start : span.end] = torch.tensor(positions)
        self.length = span.end
        return span


@dataclass
class Span:
    """The slots that one request fills in one forward pass."""

    cache: KeyValues
    start: int
    end: int
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, groups: int) -> Tensor:
        """A token sees the prompt and its own sample, up to its own position."""
        if window not in self._masks:
            owner, position = self.cache.owner[: self.end], self.cache.position[: self.end]
            distance = position[self.start :, None] - position
            visible = (distance >= 0) & ((owner == PROMPT) | (owner == owner[self.start :, None]))
            if window:
                visible &= distance < window
            bias = torch.where(visible, 0.0, -torch.inf).to(self.cache.storage.dtype)
            self._masks[window] = bias.repeat(groups, 1)
        return self._masks[window]


def ragged_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    spans: Sequence[Span],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    heads, key_heads, width = query.shape[1], key.shape[1], query.shape[3]
    sizes = [span.end - span.start for span in spans]
    layer = module.layer_idx
    assert isinstance(layer, int)
    outputs = []
    for span, q, k, v in zip(spans, *(torch.split(part, sizes, dim=2) for part in (query, key, value)), strict=True):
        keys, values = span.cache.layers[layer]
        keys[:, :, span.start : span.end] = k
        values[:, :, span.start : span.end] = v
        # Query heads that share a key head are stacked as rows, so the cache is read once and never repeated.
        attended = torch.nn.functional.scaled_dot_product_attention(
            q.reshape(1, key_heads, -1, width),
            keys[:, :, : span.end],
            values[:, :, : span.end],
            attn_mask=span.mask(sliding_window, heads // key_heads),
            scale=scaling,
        )
        outputs.append(attended.reshape(1, heads, -1, width))
    return torch.cat(outputs, dim=2).transpose(1, 2), None


AttentionInterface.register(IMPLEMENTATION, ragged_attention)
