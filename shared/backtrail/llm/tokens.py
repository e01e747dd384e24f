"""Token counts without a tokenizer, so that a budget costs no call and is the same on every server."""

import re
from collections.abc import Iterable, Sequence

from backtrail.llm.request import Message

MESSAGE_TOKENS = 6
_PIECE = re.compile(r"[A-Z][a-z]{1,4}|[a-z]{1,8}|[A-Z]{1,2}|[^ ]")


def estimate_tokens(text: str) -> int:
    """Meant to err high. A character outside ASCII counts for most of its bytes, as in a small vocabulary."""
    return len(_PIECE.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


def estimate_messages(messages: Iterable[Message]) -> int:
    return sum(estimate_tokens(message.content) + MESSAGE_TOKENS for message in messages)


def fits(texts: Sequence[str], tokens: int) -> bool:
    """No estimate exceeds a text's bytes, so short texts are not estimated at all."""
    return sum(len(text.encode()) for text in texts) <= tokens or sum(map(estimate_tokens, texts)) <= tokens


def clip_tokens(text: str, tokens: int) -> str:
    while (found := estimate_tokens(text)) > max(tokens, 0):
        text = text[: int(len(text) * 0.98 * max(tokens, 0) / found)]
    return text
