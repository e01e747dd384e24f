"""Errors, typed by whose move it is. Each message is one line that a user can act on."""

from pydantic import ValidationError


class BacktrailError(Exception):
    """A foreseen failure, shown without a traceback."""


class InputError(BacktrailError):
    """A path, setting, model name or URL is wrong. Trying again cannot help."""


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


def first_cause(error: ValidationError) -> str:
    """Pydantic's report as one line that names the field."""
    detail = error.errors(include_url=False)[0]
    field = ".".join(map(str, detail["loc"]))
    cause = "unknown key" if detail["type"] == "extra_forbidden" else detail["msg"]
    cause = cause.removeprefix("Value error, ")
    return f"{field}: {cause}" if field else cause
