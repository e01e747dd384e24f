"""The settings of verification."""

from typing import Annotated

from pydantic import Field

from backtrail.records.base import Record

Share = Annotated[float, Field(ge=0, le=1)]


class Floors(Record):
    """An average hides a zero, so each signal, and each cited claim, has a minimum of its own."""

    rubric: Share = 0.35
    quality: Share = 0.35
    grounding: Share = 0.6
    consistency: Share = 0.75
    claim: Share = 0.5


class VerificationSettings(Record):
    threshold: Share | None = None
    """The least overall score of a kept trajectory. Unset, it is the domain's."""
    floors: Floors = Floors()
