"""Shapes of structured replies that are known only at run time."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from backtrail.records.base import Record


def shape(name: str, /, **fields: Any) -> type[BaseModel]:
    """Each field is a type, or a pair of a type and its constraints."""
    return create_model(name, __base__=Record, **fields)


def one_of(values: Iterable[str]) -> Any:
    return Literal[tuple(values)]


def list_of(item: Any, least: int, most: int) -> Any:
    return list[item], Field(min_length=least, max_length=most)
