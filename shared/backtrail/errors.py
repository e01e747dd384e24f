"""Errors, typed by whose move it is. Each message is one line that a user can act on."""

from collections.abc import Sequence

from pydantic import ValidationError


class BacktrailError(Exception):
    """A foreseen failure, shown without a traceback."""


class InputError(BacktrailError):
    """A path, setting, model name or URL is wrong. Trying again cannot help."""


class NotFoundError(InputError):
    """No batch, trajectory or corpus has that name."""


class ConflictError(InputError):
    """The request is sound, but what it names is in no state for it."""


class ModelSetupError(InputError):
    """The model server refuses our key or URL, or now serves other weights. No piece of work is to blame."""


class NoServerError(InputError):
    """Nothing answers at the model's URL. It is wrong, or the server is not up yet."""


class ModelOutageError(BacktrailError):
    """The model server stayed away. No piece of work is to blame."""


class StoreError(BacktrailError):
    """The database cannot be read or written."""


class CallError(BacktrailError):
    """One model call gave no usable reply. The work that needed it may be tried again."""


class InvalidReplyError(CallError):
    """The model answered, but every reply was cut off or failed validation."""


class RefusedError(CallError):
    """The server does not accept this request."""


class ContextOverflowError(RefusedError):
    """The prompt does not fit the model's context."""


class ToolError(BacktrailError):
    """A tool could not serve a call."""


class ServiceError(BacktrailError):
    """One of our own services gave no usable reply."""


def first_cause(error: ValidationError) -> str:
    """Pydantic's report as one line that names the field."""
    detail = error.errors(include_url=False)[0]
    return ": ".join(filter(None, describe(detail["loc"], detail["type"], detail["msg"])))


def describe(location: Sequence[object], kind: str, message: str) -> tuple[str, str]:
    """The field and the cause of one validation error."""
    cause = "unknown key" if kind == "extra_forbidden" else message.removeprefix("Value error, ")
    return ".".join(map(str, location)).encode(errors="replace").decode()[:200], cause
