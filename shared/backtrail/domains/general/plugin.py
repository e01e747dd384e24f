"""The general domain's plug-in. It reads what the scientific one reads, and takes the whole text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import AliasChoices, Field

from backtrail.client.tools import Tools
from backtrail.domains.domain import Domain
from backtrail.domains.parts import split_parts, word_count
from backtrail.domains.scientific.cues import find_cues
from backtrail.domains.scientific.manuscript import Manuscript, from_blocks, unnumbered
from backtrail.domains.scientific.matching import resolve_cited
from backtrail.domains.scientific.names import find_names
from backtrail.domains.scientific.papers import read_manuscript
from backtrail.domains.scientific.reader import MIN_WORDS, CitingRow, source_of
from backtrail.formats.blocks import Block
from backtrail.formats.documents import text_blocks
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, Reference, Section
from backtrail.records.base import digest
from backtrail.records.document import Document, Scope
from backtrail.records.options import ReadingSettings
from backtrail.text.rows import Raw
from backtrail.text.words import title_key

PROMPTS = Path(__file__).with_name("prompts")
_EMPTY_HEADINGS = re.compile(r"introduction|background|overview|summary|discussion|conclusions?|results|methods?", re.I)


class _Row(CitingRow):
    text: str = Field(validation_alias=AliasChoices("text", "body", "content", "contents", "document", "answer"))


class General(Domain):
    name = "general"
    threshold = 0.6
    prompts: Sequence[Path | Mapping[str, str]] = (PROMPTS,)

    def __init__(self, sections: Sequence[str] = ()) -> None:
        """With `sections`, only what stands under those headings is the artifact."""
        self._sections = sections

    def read(self, raw: Raw, settings: ReadingSettings) -> list[Artifact]:
        own_id, document, own_list = _manuscript(raw)
        parts = split_parts(self._chosen(document), settings.part_words)
        artifacts = []
        for number, sections in enumerate(parts, 1):
            cues = find_cues(sections, document.references, own_list and len(parts) == 1)
            text = "\n\n".join(section.text for section in sections)
            if word_count(text) >= MIN_WORDS and any(cue.references for cue in cues):
                artifact = Artifact(
                    id=own_id if len(parts) == 1 else f"{own_id}#{number}",
                    domain=self.name,
                    title=document.title,
                    date=document.date,
                    not_after=None if own_list else document.horizon(),
                    context=document.abstract,
                    source=text,
                    sections=tuple(map(_themed, sections)),
                    references=document.references,
                    cues=cues,
                )
                artifacts.append(artifact)
        if not artifacts:
            raise ValueError(f"no part of {MIN_WORDS} words or more cites a source, by a reference, link or footnote")
        return artifacts

    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        return await resolve_cited(references, tools, scope)

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        """The document's own title is its subject. A link's text is often a plain phrase, and then no name."""
        titles = {document.title for document in evidence}
        found = find_names(artifact, evidence)
        linked = {reference.title for reference in artifact.references if reference.url and not reference.authors}
        return found.model_copy(
            update={"titles": tuple(sorted(set(found.titles) - linked - {artifact.title} | titles))}
        )

    def _chosen(self, document: Manuscript) -> list[Block]:
        blocks = [] if self._sections else [block for block in document.body if block.text != document.abstract]
        for name in self._sections:
            found = document.under(lambda heading: title_key(heading) == title_key(name))  # noqa: B023
            blocks += [Block("heading", name), *found] if found else []
        if self._sections and not blocks:
            raise ValueError(f"has no section headed {' or '.join(map(repr, self._sections))}")
        if document.to_text is str:
            return blocks
        return text_blocks(document.to_text(source_of(blocks, document)), kind="markdown")


def _manuscript(raw: Raw) -> tuple[str, Manuscript, bool]:
    """Its id, the document, and whether it came with a list of just what it cites."""
    if raw.kind != "record":
        return raw.id, read_manuscript(raw, links=True), False
    row = raw.row(_Row)
    found = from_blocks({"title": row.title, "abstract": row.abstract}, text_blocks(row.text, links=not row.references))
    document = replace(found, date=row.date or found.date, references=row.cited() or found.references)
    return row.id or digest(row.title, row.text)[:12], document, bool(row.references)


def _themed(section: Section) -> Section:
    """A heading that names no subject is left for the model to replace."""
    heading = section.heading and unnumbered(section.heading)
    return Section(heading=None if heading and _EMPTY_HEADINGS.fullmatch(heading) else heading, text=section.text)
