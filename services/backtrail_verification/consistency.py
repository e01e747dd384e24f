"""The consistency signal: whether each step follows from the ones before it. All of it is computed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from backtrail.agent.drafts import DraftSection, draft_sections
from backtrail.agent.tools import Outline, OutlineSection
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
    }
    checks = [
        Check(signal="consistency", name=name, score=sum(held) / len(held), detail=f"{sum(held)} of {len(held)}")
        for name, held in tallies.items()
        if held
    ]
    return [*checks, *_outline_checks(trajectory, transcript)]


def _outline_checks(trajectory: Trajectory, transcript: Transcript) -> Iterator[Check]:
    if not (outlines := [step for step in trajectory.steps if step.action == Action.OUTLINE]):
        return
    planned, written = Outline.model_validate(outlines[-1].arguments).sections, draft_sections(trajectory.draft)
    cited = [set(transcript.citations(section.text)) for section in written]
    places = [_place(part, written, cited) for part in planned]
    placed = [at is not None and s in cited[at] for part, at in zip(planned, places, strict=True) for s in part.sources]
    placed += [False for _ in set().union(*cited).difference(*(part.sources for part in planned))]
    # Two planned sections that fall on one written section have been run together.
    if None in places or any(one >= other for one, other in pairwise(places) if one is not None and other is not None):
        fault = "the draft does not have the outline's sections, in their order"
    elif any(
        at is not None and part.sources and cited[at] and cited[at].isdisjoint(part.sources)
        for part, at in zip(planned, places, strict=True)
    ) or 2 * sum(placed) < len(placed):
        fault = "its sources do not stand where the outline put them"
    else:
        fault = ""
    name = "the draft follows the outline"
    yield Check(signal="consistency", name=name, score=float(not fault), detail=fault, vital="outline_ignored")
    if placed:
        name, detail = "sources stand where the outline put them", f"{sum(placed)} of {len(placed)}"
        yield Check(signal="consistency", name=name, score=sum(placed) / len(placed), detail=detail)


def _place(part: OutlineSection, written: Sequence[DraftSection], cited: Sequence[set[str]]) -> int | None:
    """The written section with its heading; or, since a writer may reword one, with its sources."""
    wanted = set(part.sources)
    by_heading = [1.0 if s.heading == part.heading else similarity(part.heading, s.heading) for s in written]
    by_sources = [len(wanted & own) / max(len(wanted | own), 1) for own in cited]
    fits = [(h >= 0.5, h if h >= 0.5 else 0, s) for h, s in zip(by_heading, by_sources, strict=True)]
    best = max(range(len(written)), key=fits.__getitem__)
    return best if max(by_heading[best], by_sources[best]) >= 0.5 else None
