"""The agent's tools, as typed calls. The last action, drafting, is a turn with no call."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, ClassVar

from pydantic import Field, JsonValue

from backtrail.records.base import Record
from backtrail.records.trajectory import Action

Text = Annotated[str, Field(min_length=1)]


class Call(Record):
    action: ClassVar[Action]


class Search(Call):
    """Search the corpus with plain words. Returns ids and titles."""

    action = Action.SEARCH
    query: Text


class Open(Call):
    """Read a document that a search has shown. Give start only if the result names one."""

    action = Action.OPEN
    id: Text
    start: int = Field(0, ge=0)


class Extract(Call):
    """Pull from an opened document the sentences that bear on a query."""

    action = Action.EXTRACT
    id: Text
    query: Text


class Compare(Call):
    """Set opened documents side by side and list the phrases that they share."""

    action = Action.COMPARE
    ids: tuple[Text, ...] = Field(min_length=2)


class Calculate(Call):
    """Work out an expression of numbers that you have read, with + - * / and brackets."""

    action = Action.CALCULATE
    expression: Text


class OutlineSection(Record):
    heading: Text
    sources: tuple[Text, ...] = ()
    points: tuple[str, ...] = ()


class Outline(Call):
    """Save the plan of the draft: a list of sections, each with a heading, source ids and optional points."""

    action = Action.OUTLINE
    sections: tuple[OutlineSection, ...] = Field(min_length=1)


CALLS: dict[Action, type[Call]] = {call.action: call for call in (Search, Open, Extract, Compare, Calculate, Outline)}


def _offered(calculator: bool) -> dict[Action, type[Call]]:
    return {action: call for action, call in CALLS.items() if calculator or call is not Calculate}


def signatures(calculator: bool, described: Mapping[Action, str]) -> list[str]:
    return [
        f"{action}({', '.join(call.model_fields)}): {described.get(action, call.__doc__)}"
        for action, call in _offered(calculator).items()
    ]


@cache
def tool_schemas(calculator: bool = False) -> list[JsonValue]:
    """The tools in the form that chat templates and TRL take. Every caller gets the same list."""
    return [
        {
            "type": "function",
            "function": {
                "name": action.value,
                "description": call.__doc__,
                "parameters": _plain(call.model_json_schema()),
            },
        }
        for action, call in _offered(calculator).items()
    ]


def _plain(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Without references, which chat templates print as they stand, or pydantic's annotations."""
    if "$ref" in schema:
        return _plain(OutlineSection.model_json_schema())
    plain: dict[str, JsonValue] = {key: schema[key] for key in ("type", "required") if key in schema}
    if isinstance(items := schema.get("items"), dict):
        plain["items"] = _plain(items)
    if isinstance(properties := schema.get("properties"), dict):
        plain["properties"] = {name: _plain(of) for name, of in properties.items() if isinstance(of, dict)}
    return plain
