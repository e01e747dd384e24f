"""Claims and evidence that people have labelled, in the shapes in which such sets are published."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field

from backtrail.formats.sources import entries_of, read_sources
from backtrail.records.artifact import BadRecord
from backtrail.text.rows import Row

_SUPPORTED = {"true", "1", "1.0", "yes", "supported", "supports", "support", "attributable", "entailment", "complete"}
_UNSUPPORTED = {"false", "0", "0.0", "no", "not supported", "partially supported", "unsupported", "not attributable"}
_UNSUPPORTED |= {"refutes", "contradict", "contradiction", "neutral", "not enough info", "partial", "incomplete"}


def _label(value: object) -> bool:
    if (said := str(value).lower().replace("_", " ")) not in _SUPPORTED | _UNSUPPORTED:
        raise ValueError(f"{said[:40]!r} is not a label; use true or false")
    return said in _SUPPORTED


def _texts(value: object) -> object:
    parts = value if isinstance(value, list) else [value]
    return [f"{part.get('title', '')}\n{part.get('text', '')}" if isinstance(part, dict) else part for part in parts]


class Labelled(Row):
    claim: str = Field(validation_alias=AliasChoices("claim", "input", "hypothesis"))
    evidence: Annotated[list[str], BeforeValidator(_texts)] = Field(
        validation_alias=AliasChoices("evidence", "references", "gold_ctx", "premise")
    )
    label: Annotated[bool, BeforeValidator(_label)] = Field(
        validation_alias=AliasChoices("label", "attribution_label", "answer")
    )


def is_labelled(fields: Mapping[str, object]) -> bool:
    return "claim" in fields or "hypothesis" in fields or "gold_ctx" in fields


def read_labelled(path: Path) -> Iterator[Labelled | BadRecord]:
    for raw in read_sources(entries_of([path])):
        try:
            yield raw if isinstance(raw, BadRecord) else raw.row(Labelled)
        except ValueError as error:
            assert not isinstance(raw, BadRecord)
            yield raw.place.bad(str(error))
