"""The wire format of OpenAI-compatible servers, and the few ways in which they differ."""

import re
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, Field

from backtrail.llm.request import Choice, Reply, Request
from backtrail.records.usage import Usage

_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
_THOUGHT = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Dialect:
    max_samples: int = 1
    always: dict[str, object] = field(default_factory=dict)
    """Sent with every request, so that no server default changes the sampling."""
    to_continue: dict[str, object] | None = None
    """What makes the server continue a final assistant message; None if it cannot."""
    max_in_flight: int = 2**16
    takes_seeds: bool = False
    """Whether seeds are safe to send unasked."""


_GPU_SERVER = Dialect(
    max_samples=64,
    always={"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0, **_NO_THINKING},
    to_continue={"continue_final_message": True, "add_generation_prompt": False},
)
DIALECTS = {
    "vllm": _GPU_SERVER,
    "sglang": _GPU_SERVER,
    "backtrail": replace(_GPU_SERVER, max_in_flight=32, takes_seeds=True),
    "llamacpp": Dialect(always={"top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0, **_NO_THINKING}, to_continue={}),
}
"""By the `owned_by` of the server's model list. Any other server gets only OpenAI's own fields."""


def encode(request: Request, model: str, dialect: Dialect, send_seed: bool) -> dict[str, object]:
    messages = [{"role": message.role, "content": message.content} for message in request.messages]
    body: dict[str, object] = {
        "model": model,
        "messages": messages,
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "n": request.samples,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        **dialect.always,
    }
    if request.prefill and dialect.to_continue is not None:
        messages.append({"role": "assistant", "content": request.prefill})
        body |= dialect.to_continue
    elif request.prefill:
        messages[-1]["content"] += f"\n\nBegin your reply with exactly: {request.prefill}"
        body["max_tokens"] = request.max_tokens + len(request.prefill) // 2
    # A stop string could fire inside the repeated first words, so `decode` applies it then.
    if request.stop and not (request.prefill and dialect.to_continue is None):
        body["stop"] = request.stop
    if request.json_schema is not None:
        schema = {"name": "reply", "schema": request.json_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.top_logprobs:
        body |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    if send_seed or dialect.takes_seeds:
        body["seed"] = request.seed
    return body


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: list["_Token"] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def decode(body: bytes, request: Request) -> Reply:
    """Raises `ValidationError` if the body is not a chat completion."""
    completion = _Completion.model_validate_json(body)
    usage = completion.usage or _Usage()
    return Reply(
        choices=tuple(_choice(choice, request) for choice in completion.choices),
        usage=Usage(
            calls=1,
            prompt_tokens=usage.prompt_tokens,
            cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens or 0,
            completion_tokens=usage.completion_tokens,
        ),
    )


def _choice(choice: _Choice, request: Request) -> Choice:
    text = _THOUGHT.sub("", choice.message.content or "")
    if request.prefill and text.lstrip().startswith(request.prefill):
        text = text.lstrip().removeprefix(request.prefill)
    stop = min((at for string in request.stop if (at := text.find(string)) >= 0), default=None)
    first = choice.logprobs.content[0].top_logprobs if choice.logprobs and choice.logprobs.content else None
    ended = stop is not None or choice.finish_reason in ("stop", "eos", "eos_token")
    return Choice(
        text=text[:stop],
        finish="stop" if ended else "length" if choice.finish_reason == "length" else "aborted",
        first_token=tuple((top.token, top.logprob) for top in first or () if top.logprob is not None),
    )
