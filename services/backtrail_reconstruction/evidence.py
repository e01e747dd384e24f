"""Recovered evidence: the artifact's cues, looked up in the corpus. No model is involved."""

from collections import defaultdict
from dataclasses import dataclass

from backtrail.client.tools import Tools
from backtrail.domains.domain import Domain
from backtrail.records.anchor import Evidence, Names
from backtrail.records.artifact import Artifact
from backtrail.records.document import Document, Scope


@dataclass(frozen=True)
class Recovery:
    evidence: tuple[Evidence, ...]
    names: Names
    scope: Scope
    out_of_date: tuple[Document, ...] = ()
    """Cited, but held only in a version that was not in force on the artifact's date. The agent never sees these."""
    documents: tuple[Document, ...] = ()


async def recover(artifact: Artifact, domain: Domain, tools: Tools) -> Recovery:
    scope = domain.scope(artifact).model_copy(update={"citable": True})
    citing: defaultdict[int, set[int]] = defaultdict(set)
    for cue in artifact.cues:
        for reference in cue.references:
            citing[reference].add(cue.section)

    documents: dict[str, Document] = {}
    sections: defaultdict[str, set[int]] = defaultdict(set)
    resolved = await domain.resolve([artifact.references[reference] for reference in citing], tools, scope)
    for document, where in zip(resolved, citing.values(), strict=True):
        if document:
            documents[document.id] = document
            sections[document.id] |= where
    out_of_date = tuple(found for found in documents.values() if not found.is_current(scope.not_after))
    documents = {found.id: found for found in documents.values() if found not in out_of_date}
    return Recovery(
        evidence=tuple(
            Evidence(id=found.id, title=found.title, sections=tuple(sorted(sections[found.id])))
            for found in documents.values()
        ),
        names=domain.names(artifact, list(documents.values())),
        scope=scope.model_copy(update={"quotable": tuple(dict.fromkeys((*scope.quotable, *documents)))}),
        out_of_date=out_of_date,
        documents=tuple(documents.values()),
    )
