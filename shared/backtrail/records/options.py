"""The options of a batch: what a user may choose about reconstruction and verification."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from backtrail.records.base import Record
from backtrail.records.trajectory import Method

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Candidates = Annotated[int, Field(ge=1, le=64)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class ReadingSettings(Record):
    columns: dict[Annotated[str, Field(max_length=200)], Annotated[str, Field(max_length=200)]] = {}
    """For each of our keys, the column that holds it."""
    anonymize: bool = True
    part_words: int = Field(1500, ge=200, le=20_000)
    """A long MD&A or general document is cut at its headings into artifacts of at most this many words."""


class ReconstructionSettings(Record):
    max_steps: int = Field(30, ge=8, le=30)
    max_searches: int = Field(6, ge=1, le=1000)
    max_opens: int = Field(12, ge=1, le=1000)
    max_themes: int = Field(4, ge=1, le=6)
    hits: int = Field(10, ge=1, le=50)
    query_candidates: int = Field(8, ge=1, le=32)
    temperature: float = Field(0.7, gt=0, le=2)
    drafting: Literal["auto", "whole", "piecewise"] = "auto"
    window_characters: int | None = Field(None, ge=1000, le=10**9)
    """The paper's sliding window. It defeats the prefix cache, and hides from the writer what the student sees."""


class Floors(Record):
    """An average hides a zero, so each signal, and each cited claim, has a minimum of its own."""

    rubric: Share = 0.4
    quality: Share = 0.5
    grounding: Share = 0.08
    consistency: Share = 0.75
    claim: Share = 0.03


class Weights(Record):
    """Of the signals in the overall score. Only their ratios count."""

    rubric: Weight = 0.25
    quality: Weight = 0.25
    grounding: Weight = 0.25
    consistency: Weight = 0.25

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not any(weight for _, weight in self):
            raise ValueError("at least one weight must be above 0")
        return self


class VerificationSettings(Record):
    threshold: Share | None = None
    """The least overall score of a kept trajectory. Unset, it is the domain's."""
    floors: Floors = Floors()
    weights: Weights = Weights()
    repair: bool = True
    stop_early: bool = True
    """Ask no more once the trace cannot be kept."""

    def with_default(self, threshold: float | None) -> "VerificationSettings":
        return self if self.threshold is not None else self.model_copy(update={"threshold": threshold})


class Options(Record):
    method: Method = "retrogen"
    candidates: Candidates = 2
    seed: Seed = 0
    reading: ReadingSettings = ReadingSettings()
    reconstruction: ReconstructionSettings = ReconstructionSettings()
    verification: VerificationSettings = VerificationSettings()


class Plan(Options):
    """What a worker needs to know of a batch. It is stored with the batch, and holds no secret."""

    model_config = ConfigDict(extra="ignore")

    domain: str
    definition: str | None = None
    """The TOML of a domain that is not installed."""
    corpus: str | None
    """The version of the index. None where each artifact brings its own documents."""
