"""Steps as chat messages, in either call format.

Calls and results are written into the messages' text, and results come in the user's turn. A chat template
with no tool support drops structured calls without a word; text survives every template.
"""

import json
from collections.abc import Sequence

from backtrail.llm.request import Message
from backtrail.records.trajectory import Action, CallFormat, Step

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
        result = f"<tool_response>\n{step.observation}\n</tool_response>"
    else:
        arguments = json.dumps(step.arguments, ensure_ascii=False)
        lines = [
            step.note and f"Thought: {step.note}",
            f"Action: {step.action}",
            f"Action Input: {arguments}",
        ]
        result = f"Observation: {step.observation}"
    return Message(role="assistant", content="\n".join(filter(None, lines))), Message(role="user", content=result)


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
