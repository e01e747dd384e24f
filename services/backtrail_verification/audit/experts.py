"""Sound traces whose drafts are an expert's own sentences, so that no model's taste decides what sound means."""

import re
from collections.abc import Iterator, Mapping

from backtrail.agent import observations
from backtrail.agent.tools import Outline, OutlineSection
from backtrail.domains.scientific.cues import find_cues
from backtrail.records.anchor import RubricItem
from backtrail.records.artifact import Artifact, Section
from backtrail.records.document import Document
from backtrail.records.trajectory import Action, Step, Trajectory
from backtrail.text.authors import byline
from backtrail.text.sentences import sentences
from backtrail.text.words import one_line, words
from backtrail_verification.foreign import bare_trajectory

_LEAST_SENTENCES = 3
_MOST_SOURCES = 12
_MOST_IN_A_SENTENCE = 3
_LEAST_WORDS = 8
_MARK = re.compile(r"\[(?:@[^\[\]]+|[\d,;\s–-]+)\]| ?\([^()]*(?:19|20)\d\d[a-z]?\)")
_AS_SUBJECT = re.compile(r"(?<=\.) (?=\[[^\[\]]+\] [a-z])")
_OWN_WORK = re.compile(r"\b(?:we|our|ours|us|this (?:paper|work))\b", re.IGNORECASE)
_Cited = tuple[str, list[Document]]


def expert_trace(artifact: Artifact, sources: Mapping[int, Document]) -> Trajectory | None:
    """`sources` are by reference. None if too few sentences cite only those. No sentence is chosen by its support."""
    read: dict[str, Document] = {}
    sections: list[list[_Cited]] = []
    for section in artifact.sections:
        sections.append([])
        for text, cited in _sentences(section.text, artifact, sources):
            if len(read.keys() | {source.id for source in cited}) <= _MOST_SOURCES:
                read |= {source.id: source for source in cited}
                sections[-1].append((text, cited))
    kept = [(heading, own) for heading, own in zip(_headings(artifact), sections, strict=True) if own]
    if sum(len(own) for _, own in kept) < _LEAST_SENTENCES or len(read) < _LEAST_SENTENCES:
        return None
    plan = [
        OutlineSection(heading=heading, sources=tuple({source.id: 0 for _, cited in own for source in cited}))
        for heading, own in kept
    ]
    steps = [
        observations.searched("related work", [source.model_copy(update={"text": ""}) for source in read.values()]),
        *map(observations.opened, read.values()),
        observations.outlined(Outline(sections=tuple(plan))),
        Step(action=Action.DRAFT),
    ]
    themes = "; ".join(part.heading for part in plan)
    draft = "\n\n".join(f"## {heading}\n\n{' '.join(text for text, _ in own)}" for heading, own in kept)
    task = f"Write the related-work section of a paper. Cover these themes: {themes}."
    return bare_trajectory(artifact.id, task, steps, draft, [item for part in plan for item in _items(part)])


def _items(part: OutlineSection) -> list[RubricItem]:
    theme = part.heading
    return [
        RubricItem(id=f"covers {theme}", category="coverage", description=f"Covers {theme}.", theme=theme),
        RubricItem(
            id=f"cites {theme}",
            category="citation",
            description=f"Cites the key work on {theme}.",
            counted="sources",
            sources=part.sources,
        ),
    ]


def _headings(artifact: Artifact) -> list[str]:
    names = ("Background", "Methods", "Applications", "Extensions", "Alternatives", "Evaluation")
    return [
        one_line(_MARK.sub("", section.heading or "")) or f"{names[at % len(names)]} {at // len(names) or ''}".strip()
        for at, section in enumerate(artifact.sections)
    ]


def _sentences(text: str, artifact: Artifact, sources: Mapping[int, Document]) -> Iterator[_Cited]:
    """Not those on the expert's own work, of which no source can speak, nor bare lists of citations."""
    kinds = {cue.kind for cue in artifact.cues}
    for sentence in sentences(_AS_SUBJECT.sub("\n", text)):
        cues = [
            c for c in find_cues([Section(heading=None, text=sentence)], artifact.references, False) if c.kind in kinds
        ]
        cited = [sources.get(cue.references[0]) if len(cue.references) == 1 else None for cue in cues]
        found = list({source.id: source for source in cited if source}.values())
        plain = one_line(_MARK.sub("", sentence))
        if not (found and all(cited) and len(found) <= _MOST_IN_A_SENTENCE and plain.endswith(".")):
            continue
        if _MARK.match(sentence):
            plain = f"{byline(found[0].authors) or 'The authors'} {plain}"
        if len(words(plain)) >= _LEAST_WORDS and not _OWN_WORK.search(plain) and "[" not in plain:
            plain = re.sub(r" ([,.;)])", r"\1", plain).removesuffix(".")
            yield f"{plain} [{', '.join(source.id for source in found)}].", found
