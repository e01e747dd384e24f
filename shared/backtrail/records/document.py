"""Corpus documents, and the part of a corpus that one artifact's agent may see."""

from backtrail.records.base import Record


class Document(Record):
    """A corpus document or, in a tool's result, the part of it that the agent was shown."""

    id: str
    title: str
    text: str
    authors: tuple[str, ...] = ()
    date: str | None = None


class Scope(Record):
    """What the tools hide from the agent that reconstructs one artifact."""

    not_after: str | None = None
    own_id: str | None = None
    own_title: str | None = None
    secrets: tuple[str, ...] = ()
    """Texts whose near copies are hidden."""
    quotable: tuple[str, ...] = ()
    """Ids of the sources that the artifact cites. It may quote them without making them a copy."""
