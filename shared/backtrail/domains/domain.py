"""What a domain provides. One is a subclass, named by the `backtrail.domains` entry point."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from backtrail.client.tools import Tools
from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact, Reference
from backtrail.records.document import Document, Scope
from backtrail.records.options import ReadingSettings
from backtrail.text.rows import Raw


class Domain(ABC):
    name: str
    threshold: float
    prompts: Sequence[Path | Mapping[str, str]]
    """Template folders, or texts by file name. An earlier one wins, and all win over a service's own."""
    needs_corpus = True
    """False where each artifact brings the documents that its agent searches."""
    private = False
    """Whether its inputs hold personal data, and so are never stored as they came."""
    definition: str | None = None
    """The TOML that it was made from, if it was."""

    @abstractmethod
    def read(self, raw: Raw, settings: ReadingSettings) -> Sequence[Artifact]:
        """The artifacts of one record or file. Raises `ValueError` with the cause if it holds none."""

    @abstractmethod
    async def resolve(self, references: Sequence[Reference], tools: Tools, scope: Scope) -> list[Document | None]:
        """The corpus document that each reference means, if there is one."""

    def recognizes(self, raw: Raw) -> bool:
        """Whether this input is plainly of this domain."""
        return False

    def corpus_documents(self, raw: Raw, settings: ReadingSettings) -> Sequence[Document]:
        """For a record or file of a corpus that needs this domain's reading; otherwise none."""
        return ()

    def scope(self, artifact: Artifact) -> Scope:
        """What the tools must hide from this artifact's agent."""
        # A copy in the corpus may be of the markup, of the text, or of the abstract.
        secrets = tuple(dict.fromkeys(filter(None, (artifact.text, artifact.source, artifact.context))))
        return Scope(not_after=artifact.horizon, own_id=artifact.id, own_title=artifact.title, secrets=secrets)

    def names(self, artifact: Artifact, evidence: Sequence[Document]) -> Names:
        """What neither the task nor a query may name before the agent has seen it."""
        return Names()
