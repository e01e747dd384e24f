"""The scientific domain's plug-in."""

from collections.abc import Sequence
from pathlib import Path

from backtrail.client.tools import Tools
from backtrail.domains.domain import Domain
from backtrail.domains.scientific.matching import resolve_cited
from backtrail.domains.scientific.names import find_names
from backtrail.domains.scientific.papers import read_manuscript, related_work
from backtrail.domains.scientific.reader import SECTION_KEYS, read_paper
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, Reference
from backtrail.records.document import Document, Scope
from backtrail.records.options import ReadingSettings
from backtrail.text.rows import Raw


class Scientific(Domain):
    name = "scientific"
    threshold = 0.6
    prompts = (Path(__file__).with_name("prompts"),)

    def read(self, raw: Raw, settings: ReadingSettings) -> list[Artifact]:
        return [read_paper(raw)]

    def recognizes(self, raw: Raw) -> bool:
        if raw.kind == "record":
            return not raw.fields().keys().isdisjoint(SECTION_KEYS)
        if raw.kind in ("html", "text") and len(raw.content) > 500_000:
            return False
        paper = read_manuscript(raw)
        return paper.marked_up or bool(paper.references and related_work(paper))

    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        return await resolve_cited(references, tools, scope)

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        return find_names(artifact, evidence)
