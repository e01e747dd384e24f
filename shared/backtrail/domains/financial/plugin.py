"""The financial domain's plug-in."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from backtrail.client.tools import Tools
from backtrail.domains.domain import Domain
from backtrail.domains.financial.evidence import Sources
from backtrail.domains.financial.filing import MDA_KEYS, Filing, read_filing
from backtrail.domains.financial.items import split_filing
from backtrail.domains.financial.passages import PASSAGE_CHARACTERS, passages
from backtrail.domains.general.plugin import PROMPTS as GENERAL_PROMPTS
from backtrail.domains.parts import split_parts
from backtrail.errors import ToolError
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, Cue, Reference
from backtrail.records.base import digest
from backtrail.records.document import Document, Scope
from backtrail.records.options import ReadingSettings
from backtrail.text.rows import Raw

_SIGN = re.compile(rb"<TYPE>10-K|dei:DocumentType|ANNUAL REPORT PURSUANT|form(?:\s|&nbsp;|&#160;)+10-K", re.IGNORECASE)


class Financial(Domain):
    name = "financial"
    threshold = 0.48
    prompts = (Path(__file__).with_name("prompts"), GENERAL_PROMPTS)
    needs_corpus = False

    def recognizes(self, raw: Raw) -> bool:
        if raw.kind == "record":
            return not raw.fields().keys().isdisjoint((*MDA_KEYS, "section_1"))
        return raw.kind in ("html", "text", "xml") and bool(
            _SIGN.search(raw.content) and b"COMMISSION" in raw.content.upper()
        )

    def read(self, raw: Raw, settings: ReadingSettings) -> list[Artifact]:
        filing = read_filing(raw)
        discussion, rest = split_filing(filing)
        if not (documents := passages(rest)):
            raise ValueError("holds Item 7 alone; the agent needs the rest of the filing")
        topic, sources = _topic(filing), Sources(documents)
        own_id, artifacts = filing.id or raw.id or digest(raw.content.hex())[:12], []
        for number, sections in enumerate(split_parts(discussion, settings.part_words), 1):
            behind = [sources.behind(f"{section.heading or ''}\n{section.text}") for section in sections]
            cited = list(dict.fromkeys(at for found in behind for at in found))
            artifact = Artifact(
                id=f"{own_id}#{number}",
                domain=self.name,
                title=f"MD&A of {topic}, part {number}",
                date=filing.filed or filing.year_end,
                context=topic,
                topic=topic,
                source="\n\n".join(section.text for section in sections),
                sections=sections,
                references=tuple(Reference(key=documents[at].id, title=documents[at].title) for at in cited),
                cues=tuple(
                    Cue(kind="passage", text=documents[at].title, section=section, references=(cited.index(at),))
                    for section, found in enumerate(behind)
                    for at in found
                ),
            )
            # Set afterwards, so that all parts share one tuple and none validates it again.
            artifacts.append(artifact.model_copy(update={"documents": documents}))
        return artifacts

    def scope(self, artifact: Artifact) -> Scope:
        """A filing repeats itself, and what its notes say is evidence even where the MD&A says it too."""
        quotable = tuple(document.id for document in artifact.documents)
        return Scope(secrets=(artifact.text,), quotable=quotable)

    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        found: list[Document | None] = []
        for reference in references:
            try:
                found.append(await tools.open(reference.key or "", scope, PASSAGE_CHARACTERS))
            except ToolError:
                found.append(None)
        return found

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        return Names(results=False)


def _topic(filing: Filing) -> str:
    if not (filing.company and filing.year_end):
        raise ValueError(f"does not say its {'fiscal year' if filing.company else 'company'}, which the task needs")
    if len(filing.year_end) < 10:
        return f"{filing.company} for fiscal {filing.year_end[:4]}"
    end = date.fromisoformat(filing.year_end)
    return f"{filing.company} for the fiscal year ended {end:%B} {end.day}, {end.year}"
