"""A service's application, around its own routes."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException

from backtrail.errors import InputError, StoreError, describe
from backtrail.records.base import Record
from backtrail.web.guards import Guards, error_response


class Health(Record):
    problem: str | None = None
    """What keeps the service from doing all of its work."""


def create_app(
    title: str,
    routes: APIRouter,
    health: Callable[[], Health],
    metrics: CollectorRegistry,
    api_key: str | None,
    max_body_bytes: int,
) -> FastAPI:
    app = FastAPI(title=title, version=version("backtrail"), redoc_url=None)
    app.add_middleware(Guards, api_key=api_key, max_body_bytes=max_body_bytes)
    app.include_router(routes)

    @app.get("/health")
    async def get_health() -> Health:
        """200 once the service takes requests."""
        return health()

    @app.get("/metrics", response_class=Response)
    async def get_metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        detail = error.errors()[0]
        if detail["type"] == "json_invalid":
            return error_response(400, f"the body is not valid JSON: {detail['ctx']['error']}")
        if isinstance(detail.get("input"), bytes):
            return error_response(415, "send the body with Content-Type: application/json")
        field, cause = describe(detail["loc"][1:], detail["type"], detail["msg"])
        return error_response(422, f"{field}: {cause}" if field else cause, field or None)

    @app.exception_handler(InputError)
    async def refused(request: Request, error: InputError) -> JSONResponse:
        return error_response(422, str(error))

    @app.exception_handler(StoreError)
    async def unavailable(request: Request, error: StoreError) -> JSONResponse:
        return error_response(503, "the store cannot be read")

    @app.exception_handler(HTTPException)
    async def other(request: Request, error: HTTPException) -> JSONResponse:
        return error_response(error.status_code, error.detail)

    return app
