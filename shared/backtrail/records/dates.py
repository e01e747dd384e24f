"""Dates of mixed precision, held as `YYYY`, `YYYY-MM` or `YYYY-MM-DD`."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from dateutil import parser
from pydantic import BeforeValidator

_UNKNOWN = {"", "n.d.", "n.d", "n/a", "na", "nan", "none", "null", "unknown", "-"}
_ISO = re.compile(r"([12]\d{3})(?:\.0|[a-z]|-(0[1-9]|1[0-2]))?")
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?:\d{4})?(?!\d)")


def parse_date(value: object) -> str | None:
    """Read a date as people type it, keeping its precision. An ambiguous one is refused."""
    if value is None or (text := str(value).strip()).lower() in _UNKNOWN:
        return None
    return _read(text)


@lru_cache(maxsize=2**14)
def _read(text: str) -> str:
    if iso := _ISO.fullmatch(text):
        return "-".join(filter(None, iso.groups()))
    year = _YEAR.search(text)
    if not year or len(text) > 64:
        raise ValueError(f"{text[:64]!r} is not a date with a four-digit year; write YYYY-MM-DD")
    spelled = re.sub("[年月]", "-", text).rstrip("日-")
    # A part that the text leaves out shows as a difference between two defaults.
    try:
        one, other = (parser.parse(spelled, default=datetime(2000, n, n), ignoretz=True).date() for n in (1, 3))
        day_first = parser.parse(spelled, default=datetime(2000, 1, 1), ignoretz=True, dayfirst=True).date()
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text!r} is not a date; write YYYY-MM-DD") from None
    if year.start() > 0 and day_first != one:
        raise ValueError(f"{text!r} may be {one} or {day_first}; write YYYY-MM-DD")
    return one.isoformat()[: 4 if one.month != other.month else 7 if one.day != other.day else 10]


PartialDate = Annotated[str | None, BeforeValidator(parse_date)]


def is_later(date: str | None, than: str | None) -> bool:
    """Compared at the coarser precision. An unknown date is never later."""
    return bool(date and than and first_day(date) > last_day(than))


def first_day(date: str) -> int:
    """YYYYMMDD, with the missing parts below any real one."""
    return int(date.replace("-", "").ljust(8, "0"))


def last_day(date: str) -> int:
    """YYYYMMDD, with the missing parts above any real one."""
    return int(date.replace("-", "").ljust(8, "9"))
