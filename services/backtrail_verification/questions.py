"""What a judge is asked. Each answer is a credit from 0 to 1, with the journal's key of its call.

Questions about a draft all begin with the task and the draft, so the server computes those once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompts

_CREDIT = {"yes": 1.0, "partly": 0.5, "no": 0.0}


@dataclass(frozen=True)
class Questions:
    model: Model
    prompts: Prompts

    async def claim(self, claim: str, passages: Sequence[str]) -> tuple[float, str]:
        return await self._ask("claim", ("yes", "no"), passages=passages, claim=claim)

    async def item(self, task: str, draft: str, description: str) -> tuple[float, str]:
        return await self._ask("rubric_item", tuple(_CREDIT), task=task, draft=draft, description=description)

    async def aspect(self, task: str, draft: str, aspect: str) -> tuple[float, str]:
        return await self._ask("quality", tuple(_CREDIT), task=task, draft=draft, aspect=aspect)

    async def _ask(self, question: str, labels: Sequence[str], **values: object) -> tuple[float, str]:
        verdict = await self.model.choose(f"judge.{question}", self.prompts.render(question, **values), labels)
        return sum(_CREDIT[label] * share for label, share in verdict.probabilities.items()), verdict.call
