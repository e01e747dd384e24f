"""The settings of reconstruction."""

from typing import Literal

from pydantic import Field

from backtrail.records.base import Record


class ReconstructionSettings(Record):
    max_steps: int = Field(30, ge=8, le=30)
    max_searches: int = Field(6, ge=1)
    max_opens: int = Field(12, ge=1)
    max_themes: int = Field(4, ge=1, le=6)
    hits: int = Field(10, ge=1, le=50)
    query_candidates: int = Field(8, ge=1, le=32)
    temperature: float = Field(0.7, gt=0, le=2)
    drafting: Literal["auto", "whole", "piecewise"] = "auto"
    window_characters: int | None = Field(None, ge=1000)
    """The paper's sliding window. It defeats the prefix cache, and hides from the writer what the student sees."""
