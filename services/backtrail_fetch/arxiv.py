"""Papers from arXiv: their metadata, and the related-work section of their source or, failing that, their PDF."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backtrail.domains.reading import read_artifacts
from backtrail.domains.registry import find_domain
from backtrail.errors import ServiceError
from backtrail.formats.sources import Entry, read_sources
from backtrail.formats.xml import parse_xml, text_of
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.records.options import ReadingSettings
from backtrail_fetch.http import LISTING_SECONDS, AbsentError, Source

INTERVAL_SECONDS = 3.0
_PAGE = 100
_ID = re.compile(
    r"(?:arxiv:|(?:https?://)?(?:\w+\.)?arxiv\.org/\w+/)?(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(v\d+)?(?:\.pdf)?/?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Listing:
    id: str
    version: str
    title: str
    abstract: str
    date: str
    """Of this version, which may cite what came out after the first."""


def parse_id(text: str) -> tuple[str, str] | None:
    """An id and its version, from the id itself or from a link."""
    return (found[1], (found[2] or "").lower()) if (found := _ID.fullmatch(text.strip())) else None


def listings(source: Source, ids: Sequence[tuple[str, str]]) -> Iterator[tuple[str, Listing | None]]:
    for at in range(0, len(ids), _PAGE):
        page = ids[at : at + _PAGE]
        file = source.get("api/query", {"id_list": ",".join(map("".join, page)), "max_results": _PAGE}, LISTING_SECONDS)
        try:
            entries = parse_xml(file.read_bytes()).findall("entry")
        except ValueError as error:
            file.unlink()
            raise ServiceError("arXiv did not answer with a feed") from error
        found = {}
        for entry in entries:
            if parsed := parse_id(text_of(entry.find("id"))):
                title, abstract, updated = (text_of(entry.find(tag)) for tag in ("title", "summary", "updated"))
                found[parsed[0]] = Listing(*parsed, title, abstract, updated[:10])
        yield from ((own, found.get(own)) for own, _ in page)


def read_paper(source: Source, listing: Listing) -> Artifact:
    cause = ""
    for form in ("e-print", "pdf"):
        try:
            entry = Entry(listing.id, source.get(f"{form}/{listing.id}{listing.version}"), "paper")
        except AbsentError as error:
            cause = cause or str(error)
            continue
        for item in read_artifacts(find_domain("scientific"), read_sources([[entry]]), ReadingSettings()):
            if not isinstance(item, BadRecord):
                return item[1]
            cause = cause or item.cause
    raise AbsentError(cause or "its source holds no paper")


def paper_record(listing: Listing, artifact: Artifact) -> dict[str, object]:
    """What `backtrail run` reads. Its text keeps the citations, and its references are those that the text cites."""
    text = "\n\n".join(f"## {s.heading}\n\n{s.text}" if s.heading else s.text for s in artifact.sections)
    numbered = any(cue.kind == "numbered" for cue in artifact.cues)
    references = [
        artifact.references[at].model_dump(exclude_none=True)
        | ({"key": artifact.references[at].key or str(at + 1)} if numbered else {})
        for at in sorted({at for cue in artifact.cues for at in cue.references})
    ]
    head = {"id": listing.id, "title": listing.title, "abstract": listing.abstract, "date": listing.date}
    return head | {"related_work": text, "related_work_format": "markdown", "references": references}
