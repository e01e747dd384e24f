"""Requests to the teacher, and its replies."""

import re
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from backtrail.records.base import Record
from backtrail.records.usage import Usage

MAX_BODY_BYTES = 128 * 2**20
MAX_GROUPS = 8192
MAX_ROLLOUTS = 1024
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

TeacherStatus = Literal["S", "I", "A"]
Role = Literal["system", "developer", "user", "assistant", "tool", "function", "ipython"]
Flag = Literal["evidence_reduced", "forged_evidence", "invalid_answer", "stage_b_failed"]


def _storable(value: object) -> object:
    """An actor can write anything, and must not get a request refused by it. Lengths, and so spans, are kept."""
    if isinstance(value, str) and (not value.isascii() or "\x00" in value):
        return _UNSTORABLE.sub("\ufffd", value)
    return str(value) if type(value) in (int, float) else value


def _message_text(content: object) -> object:
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return _storable(content or "")


def _counted(calls: object) -> object:
    """Only their number matters, and their arguments are the actor's to spoil."""
    return [{}] * len(calls) if isinstance(calls, list) else calls


Text = Annotated[str, BeforeValidator(_storable)]


class ChatMessage(BaseModel):
    """An OpenAI message. Keys that the teacher has no use for are ignored."""

    model_config = ConfigDict(frozen=True)

    role: Annotated[Role, BeforeValidator(lambda role: str(role).strip().lower())]
    content: Annotated[str, BeforeValidator(_message_text)] = ""
    tool_calls: Annotated[list[object] | None, BeforeValidator(_counted)] = None


class Rollout(Record):
    """One of: `text`, with the spans that the environment wrote; `messages`; or `evidence` and `answer`."""

    text: Text | None = None
    observation_spans: list[tuple[int, int]] | None = Field(
        None, description="Start and end, in characters, of each part of `text` that the environment wrote."
    )
    messages: list[ChatMessage] | None = None
    evidence: list[Text] | None = None
    answer: Text | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        plain = self.evidence is not None or self.answer is not None
        if (self.text is not None) + (self.messages is not None) + plain != 1:
            raise ValueError("give exactly one of text, messages, or evidence and answer")
        if self.observation_spans is not None:
            if self.text is None:
                raise ValueError("observation_spans go with text")
            bounds = [0, *(bound for span in sorted(self.observation_spans) for bound in span), len(self.text)]
            if bounds != sorted(bounds):
                raise ValueError(f"observation_spans must lie apart within the text's {len(self.text)} characters")
        return self


class Question(Record):
    question: Text = Field(max_length=4000)
    references: list[Annotated[str, Field(max_length=2000), BeforeValidator(_storable)]] = Field(
        max_length=1000, validation_alias=AliasChoices("references", "golden_answers")
    )

    @field_validator("question")
    @classmethod
    def _asked(cls, question: str) -> str:
        if not question.strip():
            raise ValueError("is empty")
        return question

    @field_validator("references", mode="before")
    @classmethod
    def _listed(cls, references: object) -> object:
        return [references] if isinstance(references, str | int | float) else references

    @field_validator("references")
    @classmethod
    def _answerable(cls, references: list[str]) -> list[str]:
        if not (kept := [reference for reference in references if reference.strip()]):
            raise ValueError("is empty; give at least one reference answer")
        return kept


class Group(Question):
    id: Annotated[str, Field(max_length=500), BeforeValidator(_storable)] | None = None
    rollouts: list[Rollout] = Field(min_length=1, max_length=MAX_ROLLOUTS)


class Terms(Record):
    """What applies to every rollout of a request."""

    corpus: str | None = Field(None, description="An index's name. Evidence in text without spans is checked in it.")
    trust_text: bool = Field(False, description="Take evidence blocks in text without spans as the environment's.")
    policy: str | None = Field(
        None, max_length=100, description="NAME@HASH or a promoted name, if not the server's own."
    )
    deadline_seconds: float | None = Field(None, gt=0, le=86_400, description="What is left by then is unscored.")


class GroupsRequest(Terms):
    groups: list[Group] = Field(min_length=1, max_length=MAX_GROUPS)
    advantage_scale: float | None = Field(None, ge=0, le=1, description="Lambda, if not the server's.")


class RolloutRequest(Terms, Question):
    rollout: Rollout


class ScoredRollout(Record):
    """`reward` is null, and `error` says why, exactly when the rollout is unscored."""

    answer: str | None
    em: int
    searches: int
    status: TeacherStatus | None = None
    p_insufficient: float | None = None
    teacher_answer: str | None = None
    reward: float | None = None
    advantage: float | None = None
    error: str | None = None
    flags: tuple[Flag, ...] = ()


class ScoredGroup(Record):
    id: str | None
    fallback: bool
    advantage_scale: float
    rollouts: list[ScoredRollout]


class GroupsReply(Record):
    policy: str
    usage: Usage
    groups: list[ScoredGroup]


class RolloutReply(ScoredRollout):
    policy: str
    usage: Usage


class AuditRecord(Record):
    """One group as it was scored. A rollout that was scored alone is a group of one, with no advantage."""

    time: float
    policy: str
    question: str
    references: list[str]
    group: ScoredGroup
    passages: list[str]
    evidence: list[list[int]]
    """For each rollout, the positions in `passages` of what the teacher read."""
    calls: list[list[str]]
    """For each rollout, the journal keys of the calls behind its verdict."""
