"""The paper's verifier, for comparison: four prompts that each ask for a score, and a threshold on their mean."""

from statistics import fmean

from pydantic import Field

from backtrail.llm.model import Model, together
from backtrail.llm.prompts import Prompts
from backtrail.llm.request import Request
from backtrail.llm.tokens import clip_tokens
from backtrail.records.base import Record
from backtrail.records.trajectory import Trajectory
from backtrail_verification.decision import SIGNALS

THRESHOLD = 0.52


class _Score(Record):
    score: int = Field(ge=0, le=10)


async def plain_score(trajectory: Trajectory, model: Model, prompts: Prompts) -> float:
    """All four begin with the trace, and the first is sent alone, so that the server computes it once."""
    lines = (f"{s.note or ''}\n{s.action} {s.arguments}\n{s.observation}".strip() for s in trajectory.steps[:-1])
    steps = clip_tokens("\n\n".join(lines), model.info.context_tokens * 3 // 4)
    shown = {"task": trajectory.task, "steps": steps, "draft": trajectory.draft, "rubric": trajectory.rubric}

    async def score(signal: str) -> float:
        request = Request.of(prompts.render("plain_judge", signal=signal, **shown), max_tokens=16)
        return (await model.structured("judge.plain", request, _Score))[0].score / 10

    return fmean([await score(SIGNALS[0]), *await together(map(score, SIGNALS[1:]))])
