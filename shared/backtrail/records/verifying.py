"""The requests and replies of `/v1/verify`."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from backtrail.records.anchor import RubricItem
from backtrail.records.base import Record
from backtrail.records.dates import PartialDate
from backtrail.records.document import Document
from backtrail.records.options import VerificationSettings
from backtrail.records.trajectory import Action, Check, Claim, Provenance, Scores, Status

MAX_BODY_BYTES = 64 * 2**20
MAX_CLAIMS = 10_000
MAX_TRACES = 4096
MAX_DRAFT_CHARACTERS = 200_000
MAX_SOURCES = 28
"""With a search and the draft, the most steps that a trace may have."""
Text = Annotated[str, Field(max_length=1_000_000)]


class AskedClaim(Record):
    claim: str = Field(max_length=10_000)
    evidence: list[Text] = Field(max_length=10_000)


class ClaimsRequest(Record):
    claims: list[AskedClaim] = Field(max_length=MAX_CLAIMS)


class ClaimScores(Record):
    scores: list[float]
    judging: str
    """What judged, and why."""


class ShownDocument(Document):
    text: Text
    date: PartialDate = None
    until: PartialDate = Field(None, exclude=True)


class ForeignStep(BaseModel):
    action: Action
    arguments: dict[str, JsonValue] = {}
    observation: Text | None = None
    note: Text | None = None
    shown: tuple[ShownDocument, ...] = Field((), max_length=1000)


class Source(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = Field(None, min_length=1, max_length=200, description="By default, its position from 1.")
    title: str = Field("", max_length=2000)
    text: Text
    date: PartialDate = None


class ForeignTrace(BaseModel):
    """A line of `trajectories.jsonl` is one. Keys that play no part are ignored."""

    id: str | None = Field(None, max_length=200)
    domain: str = Field("general", max_length=64)
    system: Text = ""
    task: Text
    steps: list[ForeignStep] = Field([], max_length=200)
    sources: list[Source] = Field([], max_length=MAX_SOURCES, description="In place of steps: what the writer read.")
    draft: str = Field(max_length=MAX_DRAFT_CHARACTERS)
    rubric: list[RubricItem | Annotated[str, Field(max_length=5000)]] = Field([], max_length=50)
    artifact: Text | None = Field(None, description="The expert's text, which the trace must not repeat.")
    not_after: PartialDate = None
    provenance: Provenance | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.steps and self.sources:
            raise ValueError("give either steps or sources")
        return self

    def documents(self) -> list[Document]:
        return [Document(**dict(source, id=source.id or str(at))) for at, source in enumerate(self.sources, 1)]


class TracesRequest(Record):
    trajectories: list[ForeignTrace] = Field(max_length=MAX_TRACES)
    verification: VerificationSettings | None = Field(None, description="By default, the server's settings.")


class Verified(Record):
    id: str
    status: Status
    reasons: tuple[str, ...] = ()
    scores: Scores = Scores()
    reward: float | None = None
    """0 if a gate trips; else the overall score, halved if the trace is rejected. Null if the judge failed."""
    checks: tuple[Check, ...] = ()
    claims: tuple[Claim, ...] = ()


class VerifiedTraces(Record):
    trajectories: list[Verified]
    judging: str
