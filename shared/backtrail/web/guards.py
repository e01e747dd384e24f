"""Who may call a service, and with how much."""

import base64
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_PATHS = {"/health", "/docs", "/openapi.json"}


def error_response(status: int, message: str, field: str | None = None) -> JSONResponse:
    text = message.encode(errors="replace").decode()
    return JSONResponse({"error": {"message": text, "field": field}}, status_code=status)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guards:
    def __init__(self, app: ASGIApp, api_key: str | None, max_body_bytes: int) -> None:
        self._app = app
        self._api_key = api_key
        self._max_body_bytes = max_body_bytes
        self._too_large = f"the body is over {max_body_bytes >> 20} MiB; send it in parts"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope["path"], Headers(scope=scope))):
            return await error_response(*refusal)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._max_body_bytes:
                raise HTTPException(413, self._too_large)
            return message

        return await self._app(scope, counted, send)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, length = headers.get("host", ""), headers.get("content-length", "")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return 403, "requests from another origin's pages are refused"
        if self._api_key is None and not is_loopback(_host_name(host)):
            # A page can point its own name at this machine, and would then count as the same origin.
            return 403, "without BACKTRAIL_API_KEY, the server answers only to a loopback name"
        if self._api_key and path not in _OPEN_PATHS and not self._has_key(headers.get("authorization", "")):
            return 401, "give the API key as a bearer token, or as the password of basic auth"
        if length.isdecimal() and int(length) > self._max_body_bytes:
            return 413, self._too_large
        return None

    def _has_key(self, authorization: str) -> bool:
        scheme, _, value = authorization.partition(" ")
        try:
            given = base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode()
        except ValueError:
            return False
        return secrets.compare_digest(given, (self._api_key or "").encode())


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
