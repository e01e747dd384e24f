"""Seeded variety: the pools of wording, and one candidate's draw from them."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import get_args

from pydantic import Field, ValidationError

from backtrail.agent.formats import INSTRUCTIONS
from backtrail.agent.tools import signatures
from backtrail.agent.transcript import Transcript
from backtrail.errors import InputError, first_cause
from backtrail.llm.prompts import Prompts
from backtrail.records.anchor import Brief
from backtrail.records.base import Record
from backtrail.records.trajectory import CallFormat, Flow, Style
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
    outline: list[str]


class Pieces(Record):
    nameless: str
    finding: str
    later: list[str]
    result: str
    comparison: str


class Wording(Record):
    tasks: list[str] = Field(min_length=1)
    systems: list[str] = Field(min_length=1)
    citing: str
    extract_queries: list[str] = Field(min_length=1)
    query_filler: str
    voices: list[Voice] = Field(min_length=1)
    pieces: Pieces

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
        )

    def begin(self, brief: Brief, style: Style, prompts: Prompts) -> Transcript:
        """A transcript that holds only the system prompt and the task."""
        role = self.systems[style.system_prompt]
        system = prompts.render("system", role=role, citing=self.citing, signatures=signatures()).text
        task = self.tasks[style.task_phrasing].format(topic=brief.topic, themes=listed(brief.themes))
        return Transcript(f"{system}\n\n{INSTRUCTIONS[style.call_format]}", inert(task), style.call_format)


def listed(themes: Sequence[str]) -> str:
    return "; ".join(themes)


def capitalised(text: str) -> str:
    """A first word that has its own capitals, such as `kNN`, is left alone."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].partition("-")[0].islower() else text
