"""Corpus documents, and the part of a corpus that one artifact's agent may see."""

import re
from typing import Any

from pydantic import Field

from backtrail.records.base import Record, digest
from backtrail.records.dates import first_day, is_later

ALIAS_MARK = "alias:"


def _rare() -> Any:
    return Field(None, exclude_if=lambda value: value is None)


class Document(Record):
    """A corpus document or, in a tool's result, the part of it that the agent was shown."""

    id: str
    title: str
    text: str
    authors: tuple[str, ...] = ()
    date: str | None = None
    until: str | None = _rare()
    """When a later version took its place."""
    series: str | None = _rare()
    """What its versions share: for an article, its law's title."""
    article: int | None = _rare()
    start: int | None = _rare()
    end: int | None = _rare()
    """For a part of a long document: where it lies, in characters."""
    contents: str | None = _rare()
    """In an index: its line of a Search-R1 corpus, where the title and the text would not give that back."""
    aliases: tuple[str, ...] = Field((), exclude=True)
    """Other names that a reference may give it. They are indexed, and neither stored nor ranked."""

    def as_contents(self) -> str:
        return self.contents or f'"{self.title}"\n{self.text}'

    def is_current(self, on: str | None) -> bool:
        """Neither later than that date nor replaced by then. With no date, only the latest version is."""
        replaced = self.until and (on is None or first_day(on) >= first_day(self.until))
        return not is_later(self.date, on) and not replaced


class Scope(Record):
    """What the tools hide from the agent that reconstructs one artifact."""

    not_after: str | None = None
    own_id: str | None = None
    own_title: str | None = None
    secrets: tuple[str, ...] = ()
    """Texts whose near copies are hidden."""
    hidden: tuple[str, ...] = ()
    """Ids of other documents of the same matter."""
    marks: tuple[str, ...] = ()
    """A document that mentions one of these, such as a case's number, is about the artifact."""
    quotable: tuple[str, ...] = ()
    """Ids of the sources that the artifact cites. It may quote them without making them a copy."""
    citable: bool = False
    """Hide documents whose ids a draft could not cite."""


def alias(*parts: object) -> str:
    """A name that is looked up only as it stands, and never matched loosely."""
    return f"{ALIAS_MARK}{digest(*parts)}"


def address_alias(url: str) -> str:
    return alias(re.sub(r"^\w+://(?:www\.)?|#.*", "", url.strip()).rstrip("/").lower())
