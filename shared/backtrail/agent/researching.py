"""A long-form task with the research tools, for a model that runs free."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import JsonValue

from backtrail.agent.execution import View, execute
from backtrail.agent.formats import read_call, read_draft, result_text
from backtrail.agent.loop import Ending, Feedback, Play
from backtrail.agent.tools import Extract, Open, tool_schemas
from backtrail.agent.transcript import Transcript
from backtrail.client.tools import Tools
from backtrail.errors import ToolError
from backtrail.records.training import Assignment
from backtrail.records.trajectory import Action
from backtrail.text.markup import inert
from backtrail.text.words import clip, one_line


class Researching:
    stops = ()

    def __init__(self, assignment: Assignment, tools: Tools, view: View) -> None:
        self.assignment = assignment
        self.transcript = Transcript(assignment.system, assignment.task, assignment.call_format)
        self.opening = self.transcript.messages()
        self.invalid_calls = 0
        self._tools = tools
        self._view = view

    @property
    def tools(self) -> list[JsonValue]:
        return tool_schemas() if self.assignment.call_format == "json" else []

    def is_final(self, turn: str) -> bool:
        return read_draft(turn, self.assignment.call_format) is not None

    async def respond(self, turn: str) -> Feedback:
        """A call is valid if it is well formed, names only what has been shown, and the tool can make it."""
        transcript = self.transcript
        try:
            note, call = read_call(turn, transcript.call_format)
            if isinstance(call, Open | Extract) and call.id not in transcript.shown:
                raise ToolError(f"no search has shown {call.id}")
            step = await execute(call, self._tools, self.assignment.scope, self._view, transcript)
        except ToolError as error:
            self.invalid_calls += 1
            return Feedback(result_text(inert(f"Error: {clip(one_line(str(error)), 200)}"), transcript.call_format))
        transcript.append(step.model_copy(update={"note": note}))
        return Feedback(result_text(step.observation or "", transcript.call_format))


def draft_of(play: Play[Researching]) -> str | None:
    return read_draft(play.turns[-1], play.task.transcript.call_format) if play.ending == Ending.FINISHED else None


def behaviour(plays: Sequence[Play[Researching]]) -> dict[str, float]:
    """Each a mean over rollouts."""
    transcripts = [play.task.transcript for play in plays]
    return {
        "valid_calls": fmean(len(transcript.steps) for transcript in transcripts),
        "invalid_calls": fmean(play.task.invalid_calls for play in plays),
        "searches": fmean(len(transcript.queries) for transcript in transcripts),
        "opens": fmean(sum(step.action == Action.OPEN for step in transcript.steps) for transcript in transcripts),
        "duplicate_query_rate": fmean(len(set(t.queries)) < len(t.queries) for t in transcripts),
        "draft_rate": fmean(bool(draft_of(play)) for play in plays),
        "max_turn_rate": fmean(play.ending == Ending.TURNS for play in plays),
        "out_of_context_rate": fmean(play.ending == Ending.CONTEXT for play in plays),
    }
