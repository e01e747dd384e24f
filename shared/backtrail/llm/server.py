"""An OpenAI-compatible server as a backend."""

import re
from dataclasses import dataclass, field

import aiohttp
import orjson
from pydantic import AliasPath, BaseModel, Field, ValidationError
from yarl import URL

from backtrail.errors import ContextOverflowError, InputError, ModelSetupError, NoServerError, RefusedError, first_cause
from backtrail.llm.dialects import DIALECTS, Dialect, decode, encode
from backtrail.llm.request import (
    BrokenError,
    ModelInfo,
    OverloadError,
    Reply,
    Request,
    SlowError,
    TransientError,
    UnreachableError,
)
from backtrail.text.words import clip, one_line

ASSUMED_CONTEXT_TOKENS = 8192
_OVERFLOW = re.compile(rb"maximum (context|model) length|exceed_context_size|context[ _]length")


@dataclass(frozen=True)
class Endpoint:
    base_url: str = field(repr=False)
    """Replicas of one model are separated by commas."""
    model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    revision: str | None = None
    context_tokens: int | None = None
    send_seed: bool = False
    timeout_seconds: float = 600.0


class _Card(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None
    parent: str | None = None
    max_model_len: int | None = None


class _Cards(BaseModel):
    data: list[_Card] = Field(min_length=1)


class _Properties(BaseModel):
    n_ctx: int = Field(validation_alias=AliasPath("default_generation_settings", "n_ctx"))
    model_path: str | None = None


class Server:
    def __init__(self, session: aiohttp.ClientSession, endpoint: Endpoint, base: URL, address: str) -> None:
        """`address` stands for the weights if the server does not name them. Replicas share one."""
        self._address = address
        self._name = ""
        self._session = session
        self._endpoint = endpoint
        self._base = base
        self._completions = base / "chat/completions"
        self.shown = shown(base)
        self._dialect = Dialect()

    async def complete(self, request: Request) -> Reply:
        body = orjson.dumps(encode(request, self._name, self._dialect, self._endpoint.send_seed))
        try:
            async with self._session.post(self._completions, data=body, allow_redirects=False) as response:
                content = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise UnreachableError(f"cannot connect to {self.shown}") from error
        except TimeoutError as error:
            raise SlowError(f"no reply within {self._endpoint.timeout_seconds:g} s") from error
        except aiohttp.ClientError as error:
            raise BrokenError(f"the connection broke ({type(error).__name__})") from error
        if response.status != 200:
            raise self._failure(response, content)
        try:
            return decode(content, request)
        except ValidationError as error:
            raise TransientError(f"the reply is not a chat completion: {first_cause(error)}") from error

    async def discover(self) -> ModelInfo:
        """Learn the dialect, the context length and the weights' identity from the server's model list."""
        endpoint = self._endpoint
        cards = await self._cards()
        card = self._chosen(cards)
        # A LoRA adapter's entry has no context length of its own.
        parent = next((other for other in cards if other.id == card.parent), card)
        self._dialect = DIALECTS.get(card.owned_by or "", Dialect())
        context, weights = parent.max_model_len, card.root
        if card.owned_by == "llamacpp" and (properties := await self._properties()):
            context, weights = properties.n_ctx, properties.model_path
        # Where the server does not name its weights, only its address tells two models of one name apart.
        identity = [card.id, weights or self._address, parent is not card and parent.root, endpoint.revision]
        self._name = card.id
        return ModelInfo(
            name=card.id,
            identity="@".join(dict.fromkeys(part for part in identity if part)),
            context_tokens=endpoint.context_tokens or context or ASSUMED_CONTEXT_TOKENS,
            max_samples=self._dialect.max_samples,
            max_in_flight=self._dialect.max_in_flight,
        )

    async def _get(self, url: URL) -> tuple[aiohttp.ClientResponse, bytes]:
        try:
            timeout = aiohttp.ClientTimeout(total=20)
            async with self._session.get(url, timeout=timeout, allow_redirects=False) as response:
                return response, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NoServerError(f"cannot reach a model server at {self.shown} ({type(error).__name__})") from error

    async def _cards(self) -> list[_Card]:
        response, content = await self._get(self._base / "models")
        if response.status in (404, 405, 501) and self._endpoint.model:
            return [_Card(id=self._endpoint.model)]
        if response.status != 200:
            raise (NoServerError if response.status >= 500 or response.status == 429 else ModelSetupError)(
                str(self._failure(response, content))
            )
        try:
            return _Cards.model_validate_json(content).data
        except ValidationError as error:
            raise ModelSetupError(f"{self.shown} is not an OpenAI-compatible server: it lists no model") from error

    async def _properties(self) -> _Properties | None:
        _, content = await self._get(self._base.parent / "props")
        try:
            return _Properties.model_validate_json(content)
        except ValidationError:
            return None

    def _chosen(self, cards: list[_Card]) -> _Card:
        wanted = self._endpoint.model
        matching = [card for card in cards if wanted in (None, card.id)]
        if len(matching) == 1 or (wanted and matching):
            return matching[0]
        problem = f"has no model {wanted!r}" if wanted else "has several models, so pass --model"
        raise ModelSetupError(f"{self.shown} {problem}; it serves: {clip(', '.join(c.id for c in cards), 300)}")

    def _failure(self, response: aiohttp.ClientResponse, content: bytes) -> Exception:
        status = response.status
        said = f"{self.shown} answered {status}: {self._message(content)}"
        if status in (429, 503):
            pause = response.headers.get("Retry-After", "")
            return OverloadError(said, float(pause) if pause.isdecimal() else 0.0)
        if status in (502, 504):
            return UnreachableError(said)
        if status >= 500 or status in (408, 409):
            return TransientError(said)
        if status in (401, 403):
            return ModelSetupError(f"{self.shown} answered {status}; check BACKTRAIL_LLM_API_KEY")
        if status in (404, 405) or status < 400:
            return ModelSetupError(f"{said}; check the URL, which usually ends in /v1, and the model's name")
        return ContextOverflowError(said) if _OVERFLOW.search(content) else RefusedError(said)

    def _message(self, content: bytes) -> str:
        """vLLM nests its error and SGLang does not; a proxy sends a page."""
        try:
            body = orjson.loads(content)
            message = str(body.get("error", body)["message"])
        except (ValueError, LookupError, TypeError, AttributeError):
            message = content[:2000].decode(errors="replace")
        if self._endpoint.api_key:
            message = message.replace(self._endpoint.api_key, "***")
        return clip(one_line(message), 200)


def base_url(text: str) -> URL:
    try:
        base = URL(text.strip().rstrip("/").removesuffix("/chat/completions"))
    except ValueError:
        base = URL()
    if base.scheme not in ("http", "https") or not base.host:
        raise InputError("the model's URL must look like http://HOST:PORT/v1")
    return base / "v1" if base.path == "/" else base


def shown(url: URL) -> str:
    return str(url.with_user(None).with_query(None))
