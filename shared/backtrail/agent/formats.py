"""Steps as chat messages, in either call format.

Calls and results are written into the messages' text, and results come in the user's turn. A chat template
with no tool support drops structured calls without a word; text survives every template.
"""

import json
import re
from collections.abc import Sequence

from pydantic import ValidationError

from backtrail.agent.tools import CALLS, Call
from backtrail.errors import ToolError, first_cause
from backtrail.llm.request import Message
from backtrail.records.trajectory import Action, CallFormat, Step

_ACTION = re.compile(r"^Action: *(\w*)", re.MULTILINE)

INSTRUCTIONS: dict[CallFormat, str] = {
    "json": (
        'Make one call a turn, as <tool_call>\n{"name": ..., "arguments": {...}}\n</tool_call>, after an optional'
        " note. Its result comes back in <tool_response>. The last turn is the draft, with no call."
    ),
    "react": (
        'Each turn is an optional "Thought:" line, an "Action:" line with one tool\'s name, and an "Action Input:"'
        ' line with its arguments as JSON. The result comes back as "Observation:". Give the draft after'
        ' "Final Answer:".'
    ),
}


def turn(step: Step, call_format: CallFormat) -> tuple[Message, Message]:
    """What the agent wrote for one call, and what came back."""
    if call_format == "json":
        call = json.dumps({"name": step.action, "arguments": step.arguments}, ensure_ascii=False)
        lines = [step.note, f"<tool_call>\n{call}\n</tool_call>"]
    else:
        arguments = json.dumps(step.arguments, ensure_ascii=False)
        lines = [
            step.note and f"Thought: {step.note}",
            f"Action: {step.action}",
            f"Action Input: {arguments}",
        ]
    result = result_text(str(step.observation), call_format)
    return Message(role="assistant", content="\n".join(filter(None, lines))), Message(role="user", content=result)


def result_text(observation: str, call_format: CallFormat) -> str:
    return (
        f"<tool_response>\n{observation}\n</tool_response>" if call_format == "json" else f"Observation: {observation}"
    )


def read_draft(text: str, call_format: CallFormat) -> str | None:
    """None if the turn is not the last."""
    if call_format == "json":
        return None if "tool_call>" in text else text.strip()
    before, label, draft = text.partition("Final Answer:")
    return draft.strip() if label and not _ACTION.search(before) else None


def read_call(text: str, call_format: CallFormat) -> tuple[str | None, Call]:
    """The note and the call of a turn that an agent wrote. Raises `ToolError` with what is wrong."""
    try:
        if call_format == "json":
            note, _, rest = text.strip().partition("<tool_call>")
            if not rest.endswith("</tool_call>"):
                raise ToolError("end the turn with one <tool_call>...</tool_call>")
            call = json.loads(rest.removesuffix("</tool_call>"))
            name, arguments = call["name"], call["arguments"]
        elif found := _ACTION.search(text):
            note = text[: found.start()].strip().removeprefix("Thought:")
            name, arguments = found[1], json.loads(text[found.end() :].strip().removeprefix("Action Input:"))
        else:
            raise ToolError("write an Action and its Action Input, or the Final Answer")
        if name not in CALLS:
            raise ToolError("no tool has that name")
        # JSON can spell half of a surrogate pair, which nothing further on can take.
        return note.strip() or None, CALLS[name].model_validate_json(json.dumps(arguments))
    except ValidationError as error:
        raise ToolError(first_cause(error)) from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ToolError("a call is a tool's name, and its arguments as one JSON object") from error


def conversation(
    system: str, task: str, steps: Sequence[Step], call_format: CallFormat, draft: str = ""
) -> list[Message]:
    messages = [Message(role="system", content=system), Message(role="user", content=task)]
    for step in steps:
        if step.action == Action.DRAFT:
            label = "Final Answer:\n" if call_format == "react" else ""
            messages.append(Message(role="assistant", content=label + draft))
        else:
            messages += turn(step, call_format)
    return messages
