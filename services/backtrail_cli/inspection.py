"""`backtrail inspect`: what was read from each input, and which evidence was recovered."""

import sys
from collections.abc import Sequence
from pathlib import Path

import orjson

from backtrail.domains.domain import find_domain
from backtrail.records.anchor import Evidence
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.text.words import clip, words
from backtrail_cli import intake, wiring
from backtrail_cli.settings import Settings
from backtrail_cli.terminal import printable, say
from backtrail_reconstruction.evidence import recover
from backtrail_tools.toolbox import Toolbox


async def inspect_inputs(
    settings: Settings,
    inputs: Sequence[Path],
    domain_name: str,
    corpus: Path | None,
    limit: int | None,
    as_json: bool,
) -> int:
    """Prints as it goes, and returns the number of bad records."""
    domain = find_domain(domain_name)
    items = intake.readable_inputs(domain, inputs, limit)
    tools = Toolbox(wiring.open_index(settings, corpus)) if corpus else None
    bad_records, opening = 0, b"["
    for item in items:
        if isinstance(item, BadRecord):
            bad_records += 1
            say(f"skipped {item}")
            continue
        _, artifact = item
        evidence = (await recover(artifact, domain, tools)).evidence if tools else ()
        if as_json:
            sys.stdout.buffer.write(opening + orjson.dumps(_record(artifact, evidence), option=orjson.OPT_INDENT_2))
            opening = b",\n"
        else:
            print(*map(printable, _lines(artifact, evidence, searched=tools is not None)), sep="\n", end="\n\n")
    if as_json:
        sys.stdout.buffer.write(b"]\n")
    return bad_records


def _record(artifact: Artifact, evidence: Sequence[Evidence]) -> dict[str, object]:
    references = artifact.references
    return {
        **artifact.model_dump(include={"id", "domain", "title", "date", "context"}),
        "text": artifact.text,
        "cues": [
            {
                "kind": cue.kind,
                "text": cue.text,
                "references": [references[at].model_dump() for at in cue.references],
            }
            for cue in artifact.cues
        ],
        "evidence": [found.model_dump(include={"id", "title"}) for found in evidence],
        "documents": [document.model_dump(include={"id", "title", "text"}) for document in artifact.documents],
    }


def _lines(artifact: Artifact, evidence: Sequence[Evidence], searched: bool) -> list[str]:
    cited = {at for cue in artifact.cues for at in cue.references}
    unmatched = list(dict.fromkeys(cue.text for cue in artifact.cues if not cue.references))
    headings = [section.heading for section in artifact.sections if section.heading]
    found = f"{len(evidence)} found in the corpus" if searched else "pass --corpus to look them up"
    return [
        f"{artifact.id}  {artifact.title}",
        f"  {artifact.date or 'undated'}; {len(words(artifact.text))} words; headings: {'; '.join(headings) or 'none'}",
        f"  {len(cited)} references cited; {found}",
        *([f"  citations with no reference: {clip(', '.join(unmatched), 200)}"] if unmatched else []),
        *(f"    {source.id}  {source.title}" for source in evidence),
    ]
