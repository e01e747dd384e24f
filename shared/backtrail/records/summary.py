"""The summary of a run."""

from pydantic import JsonValue

from backtrail.records.artifact import BadRecord
from backtrail.records.base import Record
from backtrail.records.usage import Usage


class Summary(Record):
    batch: str
    artifacts: int
    kept: int
    rejected: int
    failed: int
    reasons: dict[str, int]
    """How many trajectories have each reason's code."""
    undated_evidence: int
    bad_records: tuple[BadRecord, ...]
    skipped_documents: int
    """Records of the corpus that could not be read."""
    usage: Usage
    """Every call that the results rest on, whenever it was made."""
    usage_by_purpose: dict[str, Usage]
    spent: Usage
    """The calls that this invocation made; the rest came from the journal."""
    seconds: float
    drafting: str
    options: dict[str, JsonValue]
