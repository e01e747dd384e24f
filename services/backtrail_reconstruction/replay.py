"""Making a stored trajectory's tool calls again, to see whether they give what it says they gave."""

from collections.abc import AsyncIterator
from difflib import unified_diff
from itertools import islice

from pydantic import ValidationError

from backtrail.agent import observations
from backtrail.agent.tools import CALLS, Calculate, Call, Compare, Extract, Open, Outline, Search
from backtrail.agent.transcript import Transcript
from backtrail.client.tools import Tools
from backtrail.errors import ToolError
from backtrail.records.base import Record
from backtrail.records.document import Scope
from backtrail.records.options import ReconstructionSettings
from backtrail.records.trajectory import Step, Trajectory
from backtrail_reconstruction.budget import Budget


class Difference(Record):
    step: int
    """From 1."""
    action: str
    lines: tuple[str, ...]
    """The first that differ: `-` as stored, `+` as it is now."""


async def replay(
    trajectory: Trajectory, tools: Tools, scope: Scope, settings: ReconstructionSettings
) -> AsyncIterator[Difference]:
    """Each call is made after the stored steps before it, so one difference does not cause others."""
    transcript = Transcript(trajectory.system, trajectory.task)
    budget = Budget(transcript, settings, trajectory.provenance.context_tokens or 0)
    for number, step in enumerate(trajectory.steps, 1):
        if step.action in CALLS:
            try:
                again = await _made(CALLS[step.action].model_validate(step.arguments), tools, scope, budget)
                now = again.observation or ""
            except (ToolError, ValidationError, ValueError, KeyError) as error:
                again, now = step, f"the call fails: {error}"
            if now != step.observation or again.shown != step.shown:
                changes = unified_diff((step.observation or "").splitlines(), now.splitlines(), n=0, lineterm="")
                lines = [line for line in islice(changes, 2, 12) if not line.startswith("@@")]
                lines = lines or ["the documents that are stored beside the observation differ"]
                yield Difference(step=number, action=step.action, lines=tuple(lines))
        transcript.append(step)


async def _made(call: Call, tools: Tools, scope: Scope, budget: Budget) -> Step:
    match call:
        case Search(query=query):
            (hits,) = await tools.search([query], scope, budget.settings.hits)
            return observations.searched(query, budget.as_shown(hits))
        case Open(id=found, start=start):
            return observations.opened(await tools.open(found, scope, budget.open_characters, start))
        case Extract(id=found, query=query):
            return observations.extracted(query, await tools.extract(found, query, scope))
        case Compare(ids=ids):
            return observations.compared([budget.transcript.opened[found] for found in ids])
        case Calculate(expression=expression):
            return observations.calculated(expression)
    assert isinstance(call, Outline)
    return observations.outlined(call)
