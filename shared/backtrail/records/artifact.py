"""A finished document, as a domain's reader gives it."""

from typing import Literal

from backtrail.records.base import Record
from backtrail.records.document import Document


class Reference(Record):
    """An entry of the artifact's bibliography."""

    key: str | None = None
    title: str | None = None
    authors: tuple[str, ...] = ()
    year: int | None = None
    url: str | None = None
    article: int | None = None
    """Of the statute that `title` names."""


class Cue(Record):
    """One place where the artifact points at one source."""

    kind: Literal["key", "author_year", "numbered", "listed", "passage", "statute"]
    text: str
    section: int
    """Index into the artifact's sections."""
    references: tuple[int, ...]
    """Indexes into the artifact's references; several where author and year do not tell them apart."""


class Section(Record):
    heading: str | None
    text: str
    theme: str | None = None
    """How the task names it, where neither its heading nor a model should."""


class Artifact(Record):
    id: str
    domain: str
    title: str
    date: str | None
    context: str
    """What the agent may be told: for a paper, its abstract."""
    source: str
    """The expert's text as it came, markup and all."""
    sections: tuple[Section, ...]
    references: tuple[Reference, ...]
    cues: tuple[Cue, ...]
    documents: tuple[Document, ...] = ()
    """Material from the same file. If there is any, it is all that the agent can search."""
    library: str | None = None
    """In the store, the digest under which `documents` are kept, once for all artifacts that share them."""
    not_after: str | None = None
    """For an artifact that has no date: how late its evidence may be."""
    topic: str | None = None
    """The task's subject, where the domain gives it and no model need name it."""
    context_in_task: bool = False
    outcome: str | None = None
    """The conclusion that a draft must also reach."""

    @property
    def horizon(self) -> str | None:
        return self.date or self.not_after

    @property
    def text(self) -> str:
        parts = (part for section in self.sections for part in (section.heading, section.text))
        return "\n\n".join(filter(None, parts))


class BadRecord(Record):
    """An input that could not be read."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"
