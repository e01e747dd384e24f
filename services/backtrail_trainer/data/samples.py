"""Samples: from trajectories, from expert texts, and from chats and public data in their usual forms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from backtrail.agent.samples import training_sample
from backtrail.agent.tools import tool_schemas
from backtrail.formats.sources import Entry, read_sources
from backtrail.llm.request import Message
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.records.base import Record, digest
from backtrail.records.trajectory import Trajectory
from backtrail.text.rows import Place, Raw, as_list, tidy_key

_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "model": "assistant", "developer": "system"}
_ASKING = ("instruction", "question", "prompt", "query", "problem")
_ANSWERING = ("output", "response", "answer", "completion", "solution")
_GIVEN = ("references", "digests", "evidence", "context", "input")


class Sample(Record):
    id: str
    part: str
    source: str
    """The document that it came from. Splits keep each whole."""
    messages: tuple[Message, ...]
    tools: list[JsonValue] = []
    writer: str | None = None


def document_of(artifact_id: str) -> str:
    """The parts of a long document are numbered after its id."""
    return re.sub(r"#\d+\Z", "", artifact_id)


def of_trajectory(trajectory: Trajectory) -> Sample:
    own = {"part": trajectory.domain, "source": document_of(trajectory.artifact_id)}
    return Sample.model_validate(training_sample(trajectory) | own | {"writer": trajectory.provenance.model})


def of_artifact(trajectory: Trajectory, artifact: Artifact) -> Sample:
    """The task and the expert's text, with no steps."""
    messages = (Message(role="user", content=trajectory.task), Message(role="assistant", content=artifact.text))
    return Sample(id=artifact.id, part=trajectory.domain, source=document_of(artifact.id), messages=messages)


def read_each(files: Sequence[Sequence[Entry]]) -> Iterator[Raw | BadRecord]:
    """An input that holds nothing is reported, since the mixture would be made without it."""
    for group in files:
        records = read_sources([group])
        yield next(records, None) or Place(group[0].name if group else "a folder", 0).bad("holds no records")
        yield from records


def read_chats(files: Sequence[Sequence[Entry]], part: str) -> Iterator[Sample | BadRecord]:
    for raw in read_each(files):
        if isinstance(raw, BadRecord):
            yield raw
            continue
        try:
            fields = raw.fields()
            messages = _conversation(fields)
        except ValueError as error:
            yield raw.place.bad(str(error))
            continue
        # Several answers to one prompt must not lie on both sides of the split.
        source = digest(next(message.content for message in messages if message.role == "user"))[:16]
        yield Sample(id=digest(messages)[:16], part=part, source=source, messages=messages)


def _conversation(fields: Mapping[str, Any]) -> tuple[Message, ...]:
    if "artifact_id" in fields or fields.get("tools") in (tool_schemas(), tool_schemas(calculator=True)):
        raise ValueError("a trajectory; give its trajectories.jsonl as an input")
    listed = [as_list(fields[key]) for key in ("messages", "conversations", "conversation") if key in fields]
    listed += [[*fields["prompt"], *fields["completion"]]] if _are_turns(fields, "prompt", "completion") else []
    messages = [_message(turn) for turn in listed[0]] if listed and isinstance(listed[0], list) else _exchange(fields)
    if isinstance(system := fields.get("system"), str) and messages and messages[0].role != "system":
        messages.insert(0, Message(role="system", content=system))
    messages = [message for message in messages if message.content or message.role != "system"]
    while messages and messages[-1].role != "assistant":
        messages.pop()
    roles = [message.role for message in messages[bool(messages and messages[0].role == "system") :]]
    if not roles or roles != ["user", "assistant"] * (len(roles) // 2) or not all(m.content for m in messages):
        raise ValueError("needs turns that alternate between the user and the assistant, none of them empty")
    return tuple(messages)


def _are_turns(fields: Mapping[str, Any], *keys: str) -> bool:
    return all(isinstance(fields.get(key), list) for key in keys)


def _message(turn: object) -> Message:
    fields = {tidy_key(key): value for key, value in turn.items()} if isinstance(turn, dict) else {}
    role, content = str(fields.get("role") or fields.get("from")).strip().lower(), fields.get("content")
    role, content = _ROLES.get(role, role), fields.get("value") if content is None else content
    if fields.get("tool_calls") or role not in ("system", "user", "assistant") or not isinstance(content, str):
        raise ValueError("each turn must be text from the system, the user or the assistant")
    return Message.model_validate({"role": role, "content": content.strip()})


def _exchange(fields: Mapping[str, Any]) -> list[Message]:
    asked = next((fields[key] for key in (*_ASKING, "input") if key in fields), None)
    answer = next((fields[key] for key in _ANSWERING if key in fields), None)
    if not isinstance(asked, str) or not isinstance(answer, str | int | float):
        has = ", ".join(fields) or "no fields"
        raise ValueError(f"needs messages, conversations, or an instruction and a response; it has: {has}")
    given = next((fields[key] for key in _GIVEN if fields.get(key) not in (None, asked)), "")
    if isinstance(listed := as_list(given) if str(given).startswith("[") else given, list):
        given = "\n".join(f"[{at}] {item}" for at, item in enumerate(listed, 1))
    question = f"{asked}\n\n{given}".strip()
    return [Message(role="user", content=question), Message(role="assistant", content=str(answer))]
