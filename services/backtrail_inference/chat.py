"""OpenAI's chat request, as far as the service takes it: text only, so that no request can name a path or a URL."""

import secrets
import time
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from backtrail.errors import RefusedError
from backtrail.llm.request import Choice, Message, Reply, Request
from backtrail.records.base import Record

Text = Annotated[str, Field(max_length=16_000_000)]
_COLD = 1e-4


class Part(Record):
    type: Literal["text"]
    text: Text


class Turn(Record):
    model_config = ConfigDict(extra="ignore")

    role: Literal["system", "user", "assistant"]
    content: Text | list[Part]


class NamedSchema(Record):
    name: Text = "reply"
    description: Text | None = None
    strict: bool | None = None
    shape: dict[str, JsonValue] = Field(alias="schema")


class Format(Record):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class Thinking(Record):
    enable_thinking: bool = False


class Chat(Record):
    model: Text | None = None
    messages: list[Turn] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1, lt=2**31)
    max_completion_tokens: int | None = Field(None, ge=1, lt=2**31)
    temperature: float = Field(1.0, ge=0, le=2)
    top_p: float = Field(1.0, gt=0, le=1)
    n: int = Field(1, ge=1, le=64)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: Text | Annotated[list[Text], Field(max_length=32)] | None = None
    response_format: Format | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)
    stream: bool = False
    stream_options: dict[str, bool] | None = None
    user: Text | None = None
    continue_final_message: bool = False
    add_generation_prompt: bool = True
    chat_template_kwargs: Thinking = Thinking()
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    top_k: int = -1
    min_p: float = 0.0

    def request(self, context_tokens: int) -> Request:
        """For the small engine, which refuses what it would otherwise have to ignore."""
        for name in ("presence_penalty", "frequency_penalty", "repetition_penalty", "top_k", "min_p"):
            if getattr(self, name) != Chat.model_fields[name].default:
                raise RefusedError(f"{name}: the small engine does not have this setting")
        messages = [
            Message(
                role=t.role, content=t.content if isinstance(t.content, str) else "".join(p.text for p in t.content)
            )
            for t in self.messages
        ]
        continues = self.continue_final_message and messages[-1].role == "assistant" and len(messages) > 1
        return Request(
            prefill=messages.pop().content if continues else "",
            messages=tuple(messages),
            max_tokens=self.max_completion_tokens or self.max_tokens or context_tokens,
            temperature=self.temperature if self.temperature >= _COLD else 0.0,
            top_p=max(self.top_p, _COLD),
            samples=self.n,
            seed=secrets.randbits(31) if self.seed is None else self.seed % 2**62,
            stop=tuple(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ())),
            json_schema=self._schema(),
            top_logprobs=(self.top_logprobs or 1) if self.logprobs else 0,
        )

    def _schema(self) -> dict[str, JsonValue] | None:
        if self.response_format is None or self.response_format.type == "text":
            return None
        named = self.response_format.json_schema
        return named.shape if named else {"type": "object"}


def completion(reply: Reply, model: str, as_chunk: bool) -> dict[str, object]:
    """A stream from the small engine is the whole reply as one chunk."""
    usage = reply.usage
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion.chunk" if as_chunk else "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [
            {
                "index": index,
                "delta" if as_chunk else "message": {"role": "assistant", "content": choice.text},
                "finish_reason": choice.finish,
                "logprobs": _logprobs(choice),
            }
            for index, choice in enumerate(reply.choices)
        ],
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        },
    }


def _logprobs(choice: Choice) -> dict[str, object] | None:
    """Of the first token only."""
    top = [{"token": token, "logprob": logprob} for token, logprob in choice.first_token]
    written = next((entry for entry in top if entry["token"] and choice.text.startswith(str(entry["token"]))), None)
    return {"content": [{**(written or {"token": "", "logprob": None}), "top_logprobs": top}]} if top else None
