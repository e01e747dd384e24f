"""What a judge is asked. Each answer is a credit from 0 to 1, with the journal's key of its call.

Questions about a draft all begin with the task and the draft, so the server computes those once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompts
from backtrail.llm.tokens import clip_tokens, fits

_CREDIT = {"yes": 1.0, "partly": 0.5, "no": 0.0}


@dataclass(frozen=True)
class Questions:
    model: Model
    prompts: Prompts

    async def claim(self, claim: str, passages: Sequence[str]) -> tuple[float, str]:
        fitted = [self._fitted(passage, 0.6 / len(passages)) for passage in passages]
        return await self._ask("claim", ("yes", "no"), passages=fitted, claim=self._fitted(claim, 0.2))

    async def item(self, task: str, draft: str, description: str) -> tuple[float, str]:
        return await self._of_draft("rubric_item", task, draft, description=self._fitted(description, 0.16))

    async def aspect(self, task: str, draft: str, aspect: str) -> tuple[float, str]:
        return await self._of_draft("quality", task, draft, aspect=aspect)

    async def _of_draft(self, question: str, task: str, draft: str, **values: str) -> tuple[float, str]:
        if not fits([task, draft], int(0.8 * self.model.info.context_tokens)):
            task, draft = self._fitted(task, 0.25), self._fitted(draft, 0.55)
        return await self._ask(question, tuple(_CREDIT), task=task, draft=draft, **values)

    def _fitted(self, text: str, share: float) -> str:
        """Otherwise a policy could escape its score by writing too much."""
        tokens = int(share * self.model.info.context_tokens)
        return text if fits([text], tokens) else clip_tokens(text, tokens)

    async def _ask(self, question: str, labels: Sequence[str], **values: object) -> tuple[float, str]:
        verdict = await self.model.choose(f"judge.{question}", self.prompts.render(question, **values), labels)
        return sum(_CREDIT[label] * share for label, share in verdict.probabilities.items()), verdict.call
