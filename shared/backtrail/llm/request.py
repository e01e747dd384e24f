"""One call to a model, in terms that every backend shares."""

from typing import Literal, Protocol

from pydantic import JsonValue

from backtrail.llm.prompts import Prompt
from backtrail.records.base import Record
from backtrail.records.usage import Usage


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class Request(Record):
    messages: tuple[Message, ...]
    max_tokens: int
    prefill: str = ""
    """The first words of the reply. The choices hold only what follows them."""
    temperature: float = 0.0
    top_p: float = 0.95
    samples: int = 1
    seed: int = 0
    stop: tuple[str, ...] = ()
    json_schema: dict[str, JsonValue] | None = None
    top_logprobs: int = 0

    @classmethod
    def of(cls, prompt: Prompt, **options: object) -> "Request":
        """A request that is one user turn."""
        message = Message(role="user", content=prompt.text)
        return cls.model_validate({"messages": (message,), "prefill": prompt.prefill, **options})


class Choice(Record):
    text: str
    finish: Literal["stop", "length", "aborted"]
    first_token: tuple[tuple[str, float], ...] = ()
    """The likeliest first tokens, with their log-probabilities."""


class Reply(Record):
    choices: tuple[Choice, ...]
    usage: Usage


class ModelInfo(Record):
    name: str
    identity: str
    """Names the weights, not just the served name. It is part of every journal key."""
    context_tokens: int
    max_samples: int = 1
    """How many samples one request may ask for."""
    max_in_flight: int = 2**16


class TransientError(Exception):
    """The server failed this request; the same one may well succeed."""


class OverloadError(TransientError):
    """The server has more work than it takes."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class SlowError(TransientError):
    """No reply within the time allowed."""


class BrokenError(TransientError):
    """The connection ended before the reply did."""


class UnreachableError(TransientError):
    """No connection to the server."""


class Backend(Protocol):
    """A model server, or the small engine. It makes one attempt and checks nothing."""

    info: ModelInfo

    async def complete(self, request: Request) -> Reply: ...
