"""What a domain must provide, and how one is found."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol

from backtrail.client.tools import Tools
from backtrail.errors import InputError
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, BadRecord, Reference
from backtrail.records.document import Document, Scope
from backtrail.text.rows import Item, Raw, open_file, require_file, split_records, unless_repeated


class Domain(Protocol):
    name: str
    threshold: float
    prompts: Path
    """Its template folder. A template here takes the place of a service's own of the same name."""

    def read(self, raw: Raw) -> Sequence[Artifact]:
        """The artifacts of one record. Raises `ValueError` with the cause if it holds none."""

    def scope(self, artifact: Artifact) -> Scope:
        """What the tools must hide from this artifact's agent."""

    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        """The corpus document that each reference means, if there is one."""

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        """What neither the task nor a query may name before the agent has seen it."""


@cache
def find_domain(name: str) -> Domain:
    installed = entry_points(group="backtrail.domains")
    if name.lower() not in installed.names:
        raise InputError(f"unknown domain {name[:64]!r}; choose from: {', '.join(sorted(installed.names))}")
    domain: Domain = installed[name.lower()].load()()
    return domain


def read_record(domain: Domain, raw: Raw | BadRecord) -> list[Item]:
    if isinstance(raw, BadRecord):
        return [raw]
    try:
        return [(raw.place, artifact) for artifact in domain.read(raw)]
    except ValueError as error:
        return [raw.place.bad(str(error))]
    # One record that trips a bug in a parser must not sink the batch.
    except Exception as error:
        return [raw.place.bad(f"the reader failed: {error!r}")]


def read_records(domain_name: str, raws: Sequence[Raw | BadRecord]) -> list[Item]:
    domain = find_domain(domain_name)
    return [item for raw in raws for item in read_record(domain, raw)]


def read_artifacts(domain: Domain, paths: Sequence[Path], limit: int | None) -> Iterator[Item]:
    """The first `limit` readable artifacts, and the bad records met on the way."""
    for path in paths:
        require_file(path)
    first_seen: dict[str, str] = {}
    for path in paths:
        with open_file(path) as file:
            for raw in split_records(file, str(path)):
                for item in read_record(domain, raw):
                    yield unless_repeated(item, first_seen)
                    if len(first_seen) == limit:
                        return
