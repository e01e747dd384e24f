"""Seeded variety: the pools of wording, and one candidate's draw from them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import get_args

from pydantic import Field, ValidationError, field_validator

from backtrail.agent.formats import INSTRUCTIONS
from backtrail.agent.tools import signatures
from backtrail.agent.transcript import Transcript
from backtrail.errors import InputError, first_cause
from backtrail.llm.prompts import Prompts
from backtrail.records.anchor import Brief
from backtrail.records.base import Record
from backtrail.records.trajectory import Action, CallFormat, Flow, Style
from backtrail.text.markup import inert


class Voice(Record):
    manner: str
    plan: dict[Flow, str] = Field(min_length=3)
    search: list[str]
    search_again: list[str]
    open: list[str]
    discard: list[str]
    extract: list[str]
    compare: list[str]
    calculate: list[str] = [""]
    outline: list[str]


class Pieces(Record):
    nameless: str
    finding: str
    later: list[str]
    result: str
    comparison: str
    lead: str = ""
    """Opens each section."""
    conclusion: str = ""
    """Ends the draft, in a domain whose task asks for one."""
    between: str = " "
    change: str = ""
    rise: str = ""
    fall: str = ""


class RubricWording(Record):
    """An item whose wording is empty is not made."""

    coverage: str = "Describes prior work on {theme}."
    citation: str = "Cites the sources that the expert relied on for {theme}."
    structure: str = "Gives each theme a section of its own."
    synthesis: str = "Relates sources to one another."
    outcome: str = "Reaches the same conclusion in substance as this: {outcome}"


class Wording(Record):
    tasks: list[str] = Field(min_length=1)
    systems: list[str] = Field(min_length=1)
    citing: str
    extract_queries: list[str] = Field(min_length=1)
    query_filler: str
    voices: list[Voice] = Field(min_length=1)
    pieces: Pieces
    rubric: RubricWording = RubricWording()
    separator: str = "; "
    calculator: bool = False
    compares: bool = True
    calls: dict[CallFormat, str] = {}
    tools: dict[Action, str] = {}
    """These two take the place of the English instructions."""

    @field_validator("tasks")
    @classmethod
    def _fillable(cls, tasks: list[str]) -> list[str]:
        for task in tasks:
            if set(re.findall(r"\{[^{}]*\}?|\}", task)) != {"{topic}", "{themes}"}:
                raise ValueError("each must hold {topic} and {themes}, and no other braces")
        return tasks

    @classmethod
    @lru_cache(maxsize=32)
    def load(cls, prompts: Prompts) -> "Wording":
        try:
            return cls.model_validate(prompts.table("wording"))
        except ValidationError as error:
            raise InputError(f"prompt file wording.toml: {first_cause(error)}") from error

    def draw(self, random: Random) -> Style:
        return Style(
            task_phrasing=random.randrange(len(self.tasks)),
            system_prompt=random.randrange(len(self.systems)),
            wording=random.randrange(len(self.voices)),
            flow=random.choice(get_args(Flow)),
            call_format=random.choice(get_args(CallFormat)),
            detailed_outline=random.random() < 0.5,
            reflection=random.choice((0.4, 0.7, 1.0)),
            calculator=self.calculator,
        )

    def begin(self, brief: Brief, style: Style, prompts: Prompts) -> Transcript:
        """A transcript that holds only the system prompt and the task."""
        role = self.systems[style.system_prompt]
        tools = signatures(style.calculator, self.tools)
        system = prompts.render("system", role=role, citing=self.citing, signatures=tools).text
        calling = self.calls.get(style.call_format, INSTRUCTIONS[style.call_format])
        task = self.tasks[style.task_phrasing].format(topic=brief.topic, themes=self.listed(brief.themes))
        return Transcript(f"{system}\n\n{calling}", inert(f"{task}\n\n{brief.given}".strip()), style.call_format)

    def listed(self, themes: Sequence[str]) -> str:
        return self.separator.join(themes)


def capitalised(text: str) -> str:
    """A first word that has its own capitals, such as `kNN`, is left alone."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].partition("-")[0].islower() else text
