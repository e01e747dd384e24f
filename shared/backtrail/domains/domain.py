"""What a domain must provide, and how one is found."""

from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol

from backtrail.client.tools import Tools
from backtrail.errors import InputError
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, BadRecord, Reference
from backtrail.records.document import Document, Scope
from backtrail.text.rows import Place, require_file


class Domain(Protocol):
    name: str
    threshold: float
    prompts: Path
    """Its template folder. A template here takes the place of a service's own of the same name."""

    def read(self, path: Path) -> Iterator[tuple[Place, Artifact] | BadRecord]: ...

    def scope(self, artifact: Artifact) -> Scope:
        """What the tools must hide from this artifact's agent."""

    async def resolve(self, reference: Reference, tools: Tools, scope: Scope) -> Document | None:
        """The corpus document that a reference means, if there is one."""

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        """What neither the task nor a query may name before the agent has seen it."""


def find_domain(name: str) -> Domain:
    installed = entry_points(group="backtrail.domains")
    if name.lower() not in installed.names:
        raise InputError(f"unknown domain {name!r}; choose from: {', '.join(sorted(installed.names))}")
    domain: Domain = installed[name.lower()].load()()
    return domain


def read_artifacts(domain: Domain, paths: Sequence[Path], limit: int | None) -> Iterator[Artifact | BadRecord]:
    """The first `limit` readable artifacts, and the bad records met on the way."""
    for path in paths:
        require_file(path)
    first_seen: dict[str, Place] = {}
    for path in paths:
        for item in domain.read(path):
            if isinstance(item, BadRecord):
                yield item
                continue
            place, artifact = item
            if earlier := first_seen.get(artifact.id):
                yield place.bad(f"id {artifact.id!r} is already used at {earlier.file}:{earlier.line}")
                continue
            first_seen[artifact.id] = place
            yield artifact
            if len(first_seen) == limit:
                return
