"""Who may call a service, and with how much."""

import base64
import ipaddress
import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OPEN_PATHS = {"/health", "/docs", "/openapi.json"}
DOCS_FILES = "/docs/files"
_SMALL_BODY_BYTES = 2**20


def error_response(status: int, message: str, field: str | None = None) -> JSONResponse:
    text = message.encode(errors="replace").decode()
    return JSONResponse({"error": {"message": text, "field": field}}, status_code=status)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guards:
    def __init__(self, app: ASGIApp, api_key: str | None, body_limits: Mapping[str, int]) -> None:
        self._app = app
        self._api_key = api_key
        self._body_limits = body_limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, received = scope["path"], 0
        most = next((most for start, most in self._body_limits.items() if path.startswith(start)), _SMALL_BODY_BYTES)
        if refusal := self._refusal(path, Headers(scope=scope), most):
            response = error_response(*refusal)
            if response.status_code == 401:
                # Some clients send a URL's password only once they are asked for it.
                response.headers["WWW-Authenticate"] = 'Basic realm="Backtrail"'
            return await response(scope, receive, send)

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > most:
                raise HTTPException(*_too_large(most))
            return message

        return await self._app(scope, counted, send)

    def _refusal(self, path: str, headers: Headers, most: int) -> tuple[int, str] | None:
        host, length = headers.get("host", ""), headers.get("content-length", "")
        # A page's image or script tag sends no Origin. A link that the user follows may come from anywhere.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        if embedded or ("origin" in headers and headers["origin"].partition("://")[2] != host):
            return 403, "requests from another origin's pages are refused"
        if self._api_key is None and not is_loopback(_host_name(host)):
            # A page can point its own name at this machine, and would then count as the same origin.
            return 403, "without BACKTRAIL_API_KEY, the server answers only to a loopback name"
        is_open = path in OPEN_PATHS or path.startswith(f"{DOCS_FILES}/")
        if self._api_key and not is_open and not self._has_key(headers.get("authorization", "")):
            return 401, "give the API key as a bearer token, or as the password of basic auth"
        return _too_large(most) if length.isdecimal() and int(length) > most else None

    def _has_key(self, authorization: str) -> bool:
        scheme, _, value = authorization.partition(" ")
        try:
            user, _, password = base64.b64decode(value).partition(b":") if scheme.lower() == "basic" else (b"",) * 3
        except ValueError:
            return False
        given = password or user or value.encode()
        return secrets.compare_digest(given, (self._api_key or "").encode())


def _too_large(most: int) -> tuple[int, str]:
    return 413, f"the body is over {most >> 20} MiB; send it in parts"


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
