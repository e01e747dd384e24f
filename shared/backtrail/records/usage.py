"""Model calls and tokens, counted."""

from backtrail.records.base import Record


class Usage(Record):
    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """The prompt tokens that the server's prefix cache supplied."""
    completion_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
        )
