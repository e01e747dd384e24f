"""The consistency signal: whether each step follows from the ones before it. All of it is computed."""

from collections.abc import Sequence
from itertools import pairwise

from backtrail.agent.drafts import draft_sections
from backtrail.agent.tools import Outline
from backtrail.agent.transcript import Transcript
from backtrail.records.anchor import Names
from backtrail.records.trajectory import Action, Check, Trajectory
from backtrail.text.names import unseen_names
from backtrail.text.overlap import similarity
from backtrail_verification.moments import moments, named_ids


def consistency_checks(trajectory: Trajectory, names: Names, transcript: Transcript) -> list[Check]:
    """A check with nothing to look at, such as comparisons in a trace that has none, is left out."""
    calls, notes, queries = [], [], []
    for _, step, before in moments(trajectory):
        if step.action in (Action.COMPARE, Action.OUTLINE, Action.EXTRACT):
            calls += [found in before.opened for found in named_ids(step)]
        if step.action == Action.SEARCH:
            queries.append(all(similarity(str(step.arguments["query"]), q) < 1 for q in before.queries))
        if step.note:
            cites_opened = all(found in before.opened for found in before.citations(step.note))
            notes.append(cites_opened and not unseen_names(step.note, names, before.seen))
    tallies = {
        "calls name opened documents": calls,
        "notes follow from earlier observations": notes,
        "queries are not repeated": queries,
        **_outline_tallies(trajectory, transcript),
    }
    return [
        Check(signal="consistency", name=name, score=sum(held) / len(held), detail=f"{sum(held)} of {len(held)}")
        for name, held in tallies.items()
        if held
    ]


def _outline_tallies(trajectory: Trajectory, transcript: Transcript) -> dict[str, Sequence[bool]]:
    outlines = [step for step in trajectory.steps if step.action == Action.OUTLINE]
    if not outlines:
        return {
            "the draft has the outline's sections": [False],
            "sources stand where the outline put them": [False],
        }
    planned, written = (
        Outline.model_validate(outlines[-1].arguments).sections,
        draft_sections(trajectory.draft),
    )
    places = [max(range(len(written)), key=lambda at: similarity(p.heading, written[at].heading)) for p in planned]
    present = [similarity(p.heading, written[at].heading) >= 0.5 for p, at in zip(planned, places, strict=True)]
    placed = [
        found and source in transcript.citations(written[at].text)
        for part, at, found in zip(planned, places, present, strict=True)
        for source in part.sources
    ]
    outlined = {source for part in planned for source in part.sources}
    return {
        "the draft has the outline's sections": [*present, *(a < b for a, b in pairwise(places))],
        "sources stand where the outline put them": [
            *placed,
            *(False for source in transcript.citations(trajectory.draft) if source not in outlined),
        ],
    }
