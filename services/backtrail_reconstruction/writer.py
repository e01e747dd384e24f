"""What writes a trace's text. A writer holds the task and the transcript, and has no way to reach the anchor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import ClassVar

from backtrail.agent.observations import heading
from backtrail.agent.tools import Outline
from backtrail.agent.transcript import Transcript
from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompt, Prompts
from backtrail.llm.request import Request
from backtrail.llm.shapes import list_of, one_of, shape
from backtrail.records.anchor import Brief
from backtrail.records.document import Document
from backtrail.records.options import ReconstructionSettings
from backtrail.records.trajectory import Style
from backtrail_reconstruction.wording import Voice, Wording

Gathered = Mapping[str, Sequence[str]]
"""For each theme, the ids of the opened documents that the agent means to use."""


@dataclass(frozen=True)
class Query:
    text: str
    note: str | None = None


@dataclass
class Writer(ABC):
    invents_words: ClassVar[bool] = False
    """Whether its queries hold nonsense often enough that each word must be vouched for."""

    brief: Brief
    transcript: Transcript
    style: Style
    wording: Wording
    model: Model
    prompts: Prompts
    settings: ReconstructionSettings
    random: Random

    @property
    def voice(self) -> Voice:
        return self.wording.voices[self.style.wording]

    async def plan(self) -> str:
        return self.voice.plan[self.style.flow].format(themes=self.wording.listed(self.brief.themes))

    async def pick(self, theme: str, results: Sequence[Document], most: int) -> list[str]:
        """The results that the model itself would read."""
        picked = shape("Picks", ids=list_of(one_of(result.id for result in results), 1, most))
        lines = [f"{heading(result)} {result.text}".strip() for result in results]
        prompt = self.prompts.render("pick", results=lines, topic=self.brief.topic, theme=theme, most=most)
        budget = 16 + sum(sorted(len(result.id) + 4 for result in results)[-most:])
        (picks, *_) = await self.model.structured("write.pick", self.request(prompt, budget), picked)
        return list(dict.fromkeys(picks.model_dump()["ids"]))

    @abstractmethod
    async def queries(self, theme: str, read: Sequence[str], count: int) -> list[Query]:
        """Candidates for the next search. `read` holds the ids already opened for this theme."""

    @abstractmethod
    async def finding(self, document_id: str) -> str | None:
        """A cited note on an opened document; None if the model wrote nothing usable."""

    @abstractmethod
    async def result(self, passage: Document) -> str | None:
        """A cited note on a passage just extracted."""

    @abstractmethod
    async def restated(self, sentence: str, document_id: str) -> str | None:
        """A cited sentence for the draft, in place of one that its source does not support."""

    @abstractmethod
    async def comparison(self, first: str, second: str) -> str | None: ...

    @abstractmethod
    async def calculation(self, document_id: str, theme: str) -> str | None:
        """An expression worth working out from an opened table."""

    @abstractmethod
    async def calculated(self, document_id: str) -> str | None:
        """A cited note on the result just returned."""

    @abstractmethod
    async def outline(self, gathered: Gathered) -> Outline | None: ...

    @abstractmethod
    async def draft(self, outline: Outline, max_tokens: int) -> str: ...

    def request(self, prompt: Prompt, max_tokens: int, **options: object) -> Request:
        seed = self.random.getrandbits(30)
        return Request.of(prompt, max_tokens=max_tokens, temperature=self.settings.temperature, seed=seed, **options)
