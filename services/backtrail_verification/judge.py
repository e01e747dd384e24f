"""Questions about one draft. They all begin with the task and the draft, so the server computes those once."""

from dataclasses import dataclass

from backtrail.llm.model import Model, Verdict
from backtrail.llm.prompts import Prompts
from backtrail.records.trajectory import Trajectory

CREDIT = {"yes": 1.0, "partly": 0.5, "no": 0.0}


@dataclass(frozen=True)
class Judge:
    trajectory: Trajectory
    model: Model
    prompts: Prompts

    async def ask(self, question: str, **values: str) -> Verdict:
        prompt = self.prompts.render(question, task=self.trajectory.task, draft=self.trajectory.draft, **values)
        return await self.model.choose(f"judge.{question}", prompt, tuple(CREDIT))
