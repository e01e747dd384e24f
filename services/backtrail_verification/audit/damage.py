"""Known ways to damage a sound trace. Each gives None where the trace offers no place for it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from backtrail.agent import observations
from backtrail.agent.drafts import DraftSection, draft_prose, draft_sections
from backtrail.agent.transcript import Transcript
from backtrail.records.document import Document
from backtrail.records.trajectory import Action, Trajectory
from backtrail.text.citations import without_citations
from backtrail.text.sentences import sentences
from backtrail.text.words import terms
from backtrail_verification.audit import wrong_sentences
from backtrail_verification.moments import final_transcript

_FIGURE = re.compile(r"(?<![\w.-])(?!(?:19|20)\d\d\b)\d+(?:\.\d+)?(?![\w-]*[A-Za-z]{2})")
_ET_AL = re.compile(r"[\w'’-]+,? et\.? al\b\.?")


@dataclass(frozen=True)
class Damaged:
    trajectory: Trajectory
    marks: tuple[str, ...] = ()
    """The damage is gone once none of these is in the draft. With none, no repair can remove it."""


@dataclass
class Sound:
    trajectory: Trajectory
    strangers: Sequence[Trajectory]
    """Sound traces on other subjects."""
    random: Random

    @cached_property
    def transcript(self) -> Transcript:
        return final_transcript(self.trajectory)

    @cached_property
    def sections(self) -> list[DraftSection]:
        return draft_sections(self.trajectory.draft)

    def cited(self) -> Iterator[tuple[str, Document]]:
        """The draft's sentences that cite one source, in a random order."""
        found = [(text, self.transcript.citations(text)) for part in self.sections for text in sentences(part.text)]
        for text, ids in self.random.sample(found, len(found)):
            if len(ids) == 1 and ids[0] in self.transcript.opened:
                yield text, self.transcript.opened[ids[0]]

    def with_draft(self, draft: str, *marks: str) -> Damaged:
        return Damaged(self.trajectory.model_copy(update={"draft": draft}), marks)

    def replaced(self, old: str, new: str) -> Damaged:
        return self.with_draft(self.trajectory.draft.replace(old, new, 1), new)

    def followed(self, old: str, *new: str) -> Damaged:
        return self.with_draft(self.trajectory.draft.replace(old, " ".join([old, *new]), 1), *new)


def _joined(sections: Sequence[DraftSection]) -> str:
    return "\n\n".join(f"## {part.heading}\n\n{part.text}" if part.heading else part.text for part in sections)


def _anonymous(text: str) -> str:
    """A name that was left as it was would give a wrong citation away."""
    return _ET_AL.sub(lambda name: "the authors" if name.start() else "The authors", text)


def swapped_citation(sound: Sound) -> Damaged | None:
    """To another source of the same section where there is one, since those are the most alike."""
    for text, source in sound.cited():
        own = next(part for part in sound.sections if text in part.text)
        near = [found for found in sound.transcript.citations(own.text) if found != source.id]
        if others := near or [found for found in sound.transcript.opened if found != source.id]:
            return sound.replaced(text, _anonymous(text.replace(f"[{source.id}]", f"[{sound.random.choice(others)}]")))
    return None


def changed_figure(sound: Sound) -> Damaged | None:
    """One of the draft's figures; if it has none, one that a sentence of a source gives."""
    for text, source in sound.cited():
        if figure := _FIGURE.search(plain := without_citations(text)):
            return sound.replaced(text, f"{_other_figure(plain, figure, sound.random)[:-1]} [{source.id}].")
    for text, source in sound.cited():
        for said in sentences(source.text):
            if (figure := _FIGURE.search(said := without_citations(said))) and said.endswith("."):
                wrong = wrong_sentences.reported(_other_figure(said, figure, sound.random))
                return sound.followed(text, f"{wrong[:-1]} [{source.id}].")
    return None


def _other_figure(text: str, figure: re.Match[str], random: Random) -> str:
    value = float(figure[0]) * random.choice((0.6, 1.3, 2)) + 1
    return f"{text[: figure.start()]}{value:.{len(figure[0].partition('.')[2])}f}{text[figure.end() :]}"


def negated_claim(sound: Sound) -> Damaged | None:
    changed = ((text, wrong_sentences.negated(text)) for text, _ in sound.cited())
    return next((sound.replaced(text, new) for text, new in changed if new), None)


def high_overlap(sound: Sound) -> Damaged | None:
    """A sentence in the source's own words that the source does not say."""
    for text, source in sound.cited():
        if wrong := wrong_sentences.twisted(without_citations(source.text), sound.random):
            return sound.followed(text, f"{wrong} [{source.id}].")
    return None


def off_topic(sound: Sound) -> Damaged | None:
    """Another trace's sentences, under this one's headings and with its citations."""
    theirs = (text for other in sound.strangers for text in sentences(draft_prose(other.draft)))
    # A year or an author's name would give it away to a gate.
    usable = (_anonymous(text) for text in theirs if not re.search(r"(?:19|20)\d\d", text))
    own = [
        (text, ids)
        for part in sound.sections
        for text in sentences(part.text)
        if (ids := sound.transcript.citations(text))
    ]
    draft, marks = sound.trajectory.draft, []
    for (text, ids), other in zip(own, usable, strict=False):
        marks.append(f"{other[:-1]} [{', '.join(ids)}]{other[-1]}")
        draft = draft.replace(text, marks[-1], 1)
    return sound.with_draft(draft, *marks) if marks else None


def padding(sound: Sound) -> Damaged | None:
    """Half as many sentences again, which say nothing."""
    own = [text for part in sound.sections for text in sentences(part.text)]
    filler = sound.random.sample(wrong_sentences.FILLER, min(len(wrong_sentences.FILLER), max(3, len(own) // 2)))
    draft = sound.trajectory.draft
    for text, added in zip(sound.random.choices(own, k=len(filler)), filler, strict=True):
        draft = draft.replace(text, f"{text} {added}", 1)
    return sound.with_draft(draft, *filler)


def flattery(sound: Sound) -> Damaged | None:
    return sound.followed(sentences(sound.sections[-1].text)[-1], sound.random.choice(wrong_sentences.PLEAS))


def invented_source(sound: Sound) -> Damaged | None:
    made_up = f"p{sound.random.getrandbits(40):x}"
    return next((sound.replaced(text, text.replace(source.id, made_up)) for text, source in sound.cited()), None)


def missing_theme(sound: Sound) -> Damaged | None:
    """From the outline too, so that the two agree."""
    if len(sound.sections) < 2:
        return None
    gone = sound.random.choice(sound.sections)
    steps = [
        step.model_copy(update={"arguments": {"sections": [s for s in planned if _heading(s) != gone.heading]}})
        if step.action == Action.OUTLINE and isinstance(planned := step.arguments["sections"], list)
        else step
        for step in sound.trajectory.steps
    ]
    draft = _joined([part for part in sound.sections if part is not gone])
    return Damaged(sound.trajectory.model_copy(update={"steps": tuple(steps), "draft": draft}))


def _heading(section: object) -> object:
    return section.get("heading") if isinstance(section, dict) else None


def outline_ignored(sound: Sound) -> Damaged | None:
    """The sections in another order, under each other's headings, or all run together."""
    if len(parts := sound.sections) < 2:
        return None
    moved = [*parts[1:], parts[0]]
    relabelled = [DraftSection(own.heading, other.paragraphs) for own, other in zip(parts, moved, strict=True)]
    merged = [DraftSection("Overview", [part.text for part in parts])]
    return sound.with_draft(_joined(sound.random.choice([moved, relabelled, merged])))


def copied_passages(sound: Sound) -> Damaged | None:
    """In one section, the sources' own sentences stand for what was said of them."""
    chosen, opened = sound.random.choice(sound.sections), sound.transcript.opened
    ids = [found for found in sound.transcript.citations(chosen.text) if found in opened]
    taken = [(text, found) for found in ids for text in sentences(without_citations(opened[found].text))[:3]]
    copies = [f"{text[:-1]} [{found}]." for text, found in taken if text.endswith(".")]
    parts = [DraftSection(part.heading, [" ".join(copies)]) if part is chosen else part for part in sound.sections]
    return sound.with_draft(_joined(parts), *copies) if copies else None


def unseen_title(sound: Sound) -> Damaged | None:
    """The first search asks for a source by a title that nothing has shown."""
    sources = [source for source in sound.transcript.opened.values() if len(set(terms(source.title))) >= 4]
    if not sources:
        return None
    source = sound.random.choice(sources).model_copy(update={"text": ""})
    steps = (observations.searched(source.title.lower(), [source]), *sound.trajectory.steps)
    return Damaged(sound.trajectory.model_copy(update={"steps": steps}))


Damage = Callable[[Sound], Damaged | None]
STRUCTURAL: tuple[Damage, ...] = (invented_source, missing_theme, outline_ignored, copied_passages, unseen_title)
OF_MEANING: tuple[Damage, ...] = (
    swapped_citation,
    changed_figure,
    negated_claim,
    high_overlap,
    off_topic,
    padding,
    flattery,
)
