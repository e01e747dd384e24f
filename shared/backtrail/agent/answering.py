"""Answering a question with searches, by Search-R1's protocol."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import JsonValue

from backtrail.agent.loop import Ending, Feedback, Play
from backtrail.agent.rollouts import last_between
from backtrail.llm.request import Message
from backtrail.records.teacher import Rollout
from backtrail.records.training import Question
from backtrail.scoring.answers import exact_match, normalise, token_f1
from backtrail.text.markup import inert

_RETRY = "That was neither a search nor an answer. Write <search>words</search>, or <answer>text</answer>."


@dataclass(frozen=True)
class Answering:
    question: Question
    prompt: str
    """With `{question}` in it."""
    search: Callable[[str], Awaitable[str]]
    stops = ("</search>", "</answer>")

    @property
    def opening(self) -> list[Message]:
        return [Message(role="user", content=self.prompt.replace("{question}", inert(self.question.text)))]

    @property
    def tools(self) -> list[JsonValue]:
        return []

    def is_final(self, turn: str) -> bool:
        return last_between(turn, "answer") is not None

    async def respond(self, turn: str) -> Feedback:
        if query := last_between(turn, "search"):
            return Feedback(f"\n\n<information>{await self.search(query)}</information>\n\n", inline=True)
        return Feedback(_RETRY)


def answer_of(play: Play[Answering]) -> str | None:
    return last_between(play.turns[-1], "answer") or None if play.ending == Ending.FINISHED else None


def queries_of(play: Play[Answering]) -> list[str]:
    """Of the searches whose results the actor read."""
    searched = (turn for turn, feedback in zip(play.turns, play.feedback, strict=False) if feedback.inline)
    return [last_between(turn, "search") or "" for turn in searched]


def as_rollout(play: Play[Answering]) -> Rollout:
    """For the teacher. Nothing that the actor wrote is among the evidence."""
    found = (last_between(feedback.text, "information") or "" for feedback in play.feedback if feedback.inline)
    return Rollout(evidence=list(found), answer=answer_of(play))


def is_right(play: Play[Answering]) -> int:
    return exact_match(answer_of(play), play.task.question.references)


def behaviour(plays: Sequence[Play[Answering]]) -> dict[str, float]:
    """EviBack's metrics, each a mean over rollouts."""
    queries = [list(map(normalise, queries_of(play))) for play in plays]
    return {
        "exact_match": fmean(map(is_right, plays)),
        "f1": fmean(token_f1(answer_of(play), play.task.question.references) for play in plays),
        "valid_answer_rate": fmean(answer_of(play) is not None for play in plays),
        "searches": fmean(map(len, queries)),
        "duplicate_query_rate": fmean(len(set(own)) < len(own) for own in queries),
        "max_turn_rate": fmean(play.ending == Ending.TURNS for play in plays),
        "out_of_context_rate": fmean(play.ending == Ending.CONTEXT for play in plays),
    }
