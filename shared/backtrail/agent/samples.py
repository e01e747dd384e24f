"""A trajectory as a training sample: the task, the steps and the model's own draft, and nothing of the anchor."""

from pydantic import JsonValue

from backtrail.agent.formats import conversation
from backtrail.agent.tools import tool_schemas
from backtrail.records.trajectory import Trajectory


def training_sample(trajectory: Trajectory) -> dict[str, JsonValue]:
    style = trajectory.provenance.style
    call_format = style.call_format if style else "json"
    messages = conversation(trajectory.system, trajectory.task, trajectory.steps, call_format, trajectory.draft)
    return {
        "id": trajectory.id,
        "messages": [message.model_dump() for message in messages],
        # Given tools, a chat template tells the model to answer in tags, which a ReAct sample would contradict.
        "tools": tool_schemas(bool(style and style.calculator)) if call_format == "json" else [],
    }
