"""What is induced from an artifact. Only the brief ever reaches the agent."""

from typing import Literal

from backtrail.records.base import Record
from backtrail.records.document import Scope

Category = Literal["coverage", "structure", "synthesis", "citation"]


class Brief(Record):
    """The task before it is phrased: the professional intent and the themes, with no names."""

    topic: str
    themes: tuple[str, ...]
    given: str = ""
    """What the task states besides: a case's claims and facts."""


OUTCOME = "outcome"
"""The id of the rubric item that asks for the expert's conclusion."""


class RubricItem(Record):
    id: str
    category: Category
    description: str
    counted: Literal["sources", "sections", "relations"] | None = None
    """What is counted to score it. None for an item that the judge is asked about."""
    theme: str | None = None
    sources: tuple[str, ...] = ()
    """For a citation item, the recovered evidence that it asks for."""


class Evidence(Record):
    """A cited source that the corpus holds."""

    id: str
    title: str
    sections: tuple[int, ...]
    """The artifact's sections that cite it."""


class Names(Record):
    """What an agent could know only from the artifact or from memory."""

    titles: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    results: bool = True
    """Whether the title of any search result is such a name too. A filing's or a statute's are plain headings."""


class Anchor(Record):
    brief: Brief
    rubric: tuple[RubricItem, ...]
    evidence: tuple[Evidence, ...]
    theme_sources: tuple[tuple[str, ...], ...]
    """For each theme of the brief, the ids that the expert cited under it."""
    names: Names
    scope: Scope
    library: str | None = None
