"""Mending a draft that has a few unsupported sentences. Like any writer, it sees the task and the transcript alone."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from random import Random

from backtrail.agent.drafts import draft_sections
from backtrail.agent.transcript import Transcript
from backtrail.llm.model import Model, together
from backtrail.llm.prompts import Prompts
from backtrail.records.anchor import Brief
from backtrail.records.base import seed_from
from backtrail.records.options import ReconstructionSettings
from backtrail.records.trajectory import Repair, Trajectory
from backtrail.text.markup import inert
from backtrail.text.sentences import sentences
from backtrail_reconstruction.candidate import WRITERS
from backtrail_reconstruction.wording import Wording

_REFERS_BACK = re.compile(r"(?:They|Their|Its?|This|These)\b")


@dataclass(frozen=True)
class Repairer:
    prompts: Prompts
    settings: ReconstructionSettings

    async def __call__(self, trajectory: Trajectory, unsupported: Collection[str], model: Model | None) -> Trajectory:
        """A sentence that introduces a source is written again. Any other, and a note's, is taken out."""
        provenance, wording = trajectory.provenance, Wording.load(self.prompts)
        random = Random(seed_from(provenance.seed, trajectory.artifact_id, provenance.candidate, "repair"))
        style = provenance.style or wording.draw(random)
        steps = [
            step.model_copy(update={"note": _without(step.note, unsupported)}) if step.note else step
            for step in trajectory.steps
        ]
        transcript = Transcript(trajectory.system, trajectory.task, style.call_format)
        for step in steps[:-1]:
            transcript.append(step)
        in_draft = [text for section in draft_sections(trajectory.draft) for text in sentences(section.text)]
        described: set[str] = set()
        wanted: dict[str, str] = {}
        for text in in_draft:
            new = [
                found for found in transcript.citations(text) if found in transcript.opened and found not in described
            ]
            if text in unsupported and new:
                wanted[text] = new[0]
            described.update(new[:1] if text in unsupported else new)
        draft, changes = trajectory.draft, dict[str, str | None]()
        if model:
            writer = WRITERS[provenance.drafting or "piecewise"](
                Brief(topic="", themes=()), transcript, style, wording, model, self.prompts, self.settings, random
            )
            written = await together(writer.restated(text, source) for text, source in wanted.items())
            changes = dict(zip(wanted, written, strict=True))
        gone = False
        for text in in_draft:
            # What follows a sentence that is gone would seem to speak of the one before.
            gone = not changes.get(text) and (text in unsupported or (gone and bool(_REFERS_BACK.match(text))))
            if gone or text in changes:
                draft = _swapped(draft, text, inert(changes.get(text) or ""))
        earlier = trajectory.repair or Repair(draft=trajectory.draft, claims=())
        repair = Repair(draft=earlier.draft, claims=(*earlier.claims, *unsupported))
        return trajectory.model_copy(update={"steps": tuple(steps), "draft": draft, "repair": repair})


def _without(note: str, unsupported: Collection[str]) -> str | None:
    for text in sentences(note):
        note = _swapped(note, text, "") if text in unsupported else note
    return note or None


def _swapped(text: str, old: str, new: str) -> str:
    before, _, after = text.partition(old)
    if new:
        return before + new + after
    return (before + after.lstrip(" ") if after.startswith(" ") else before.rstrip(" ") + after).strip()
