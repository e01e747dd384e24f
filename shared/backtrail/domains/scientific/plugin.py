"""The scientific domain's plug-in."""

from collections.abc import Sequence
from pathlib import Path

from backtrail.client.tools import Tools
from backtrail.domains.scientific.matching import best_match
from backtrail.domains.scientific.names import find_names
from backtrail.domains.scientific.reader import read_paper
from backtrail.records.artifact import Artifact, Reference
from backtrail.records.document import Document, Scope


class Scientific:
    name = "scientific"
    threshold = 0.52
    prompts = Path(__file__).with_name("prompts")
    read = staticmethod(read_paper)
    names = staticmethod(find_names)

    def scope(self, artifact: Artifact) -> Scope:
        # A copy in the corpus may be of the markup, of the text, or of the paper's abstract.
        secrets = dict.fromkeys(filter(None, (artifact.text, artifact.source, artifact.context)))
        return Scope(not_after=artifact.date, own_id=artifact.id, own_title=artifact.title, secrets=tuple(secrets))

    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        found = await tools.lookup([reference.title or "" for reference in references], scope)
        return [best_match(r, close) if r.title else None for r, close in zip(references, found, strict=True)]
