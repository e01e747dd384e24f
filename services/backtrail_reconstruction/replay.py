"""Making a stored trajectory's tool calls again, to see whether they give what it says they gave."""

from collections.abc import AsyncIterator
from difflib import unified_diff
from itertools import islice

from pydantic import ValidationError

from backtrail.agent.execution import View, execute
from backtrail.agent.tools import CALLS
from backtrail.agent.transcript import Transcript
from backtrail.client.tools import Tools
from backtrail.errors import ToolError
from backtrail.records.base import Record
from backtrail.records.document import Scope
from backtrail.records.options import ReconstructionSettings
from backtrail.records.trajectory import Trajectory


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
    view = View(settings.hits, trajectory.provenance.context_tokens or 0)
    for number, step in enumerate(trajectory.steps, 1):
        if step.action in CALLS:
            try:
                again = await execute(CALLS[step.action].model_validate(step.arguments), tools, scope, view, transcript)
                now = again.observation or ""
            except (ToolError, ValidationError) as error:
                again, now = step, f"the call fails: {error}"
            if now != step.observation or again.shown != step.shown:
                changes = unified_diff((step.observation or "").splitlines(), now.splitlines(), n=0, lineterm="")
                lines = [line for line in islice(changes, 2, 12) if not line.startswith("@@")]
                lines = lines or ["the documents that are stored beside the observation differ"]
                yield Difference(step=number, action=step.action, lines=tuple(lines))
        transcript.append(step)
