"""The rubric signal: each item is met (1), partly met (0.5) or missed (0). What can be counted is not asked."""

import re

from backtrail.agent.drafts import draft_prose, draft_sections
from backtrail.agent.transcript import Transcript
from backtrail.llm.model import together
from backtrail.records.anchor import OUTCOME, RubricItem
from backtrail.records.trajectory import Check
from backtrail.text.overlap import coverage
from backtrail.text.sentences import sentences
from backtrail.text.support import absent_figure, claim_terms
from backtrail.text.words import terms
from backtrail_verification.judge import CREDIT, Judge

_ENOUGH_SOURCES = 3
_AMOUNT = re.compile(r"\d[\d,.]*(?=元)")
_DECIDED = 2 / 3
"""A judge that is less sure than this of its "no" has said "partly"."""


async def rubric_checks(judge: Judge, transcript: Transcript) -> list[Check]:
    return await together(_check(item, judge, transcript) for item in judge.trajectory.rubric)


async def _check(item: RubricItem, judge: Judge, transcript: Transcript) -> Check:
    draft = judge.trajectory.draft
    sections = draft_sections(draft)
    if item.counted == "sources":
        found = len(set(item.sources).intersection(transcript.citations(draft)))
        enough = min(_ENOUGH_SOURCES, -(-len(item.sources) // 2))
        return _counted(item, found, enough, f"cites {found} of {len(item.sources)}")
    if item.counted == "sections":
        themes = [other.theme for other in judge.trajectory.rubric if other.theme]
        found = sum(any(coverage(terms(theme), part.heading) >= 0.5 for part in sections) for theme in themes)
        return _counted(item, found, len(themes), f"{found} of {len(themes)} themes have a section")
    if item.counted == "relations":
        found = sum(any(len(transcript.citations(s)) > 1 for s in sentences(part.text)) for part in sections)
        detail = f"{found} of {len(sections)} sections have a sentence on several sources"
        return _counted(item, found, -(-len(sections) // 2), detail)

    if item.id == OUTCOME:
        return await _outcome(item, judge)

    # A small judge agrees with anything, so an item earns no more than the draft's words allow.
    wanted = set(terms(item.theme)) if item.theme else claim_terms(item.description)
    share = coverage(wanted, draft_prose(draft))
    if share < 0.25:
        return Check(signal="rubric", name=item.id, score=0.0, detail="the draft does not touch on it")
    verdict = await judge.ask("rubric_item", description=item.description)
    label = "partly" if verdict.label == "no" and verdict.probabilities["no"] < _DECIDED else verdict.label
    return Check(
        signal="rubric",
        name=item.id,
        score=min(CREDIT[label], 1.0 if share >= 0.5 else 0.5),
        detail=f"the judge says {label}; the draft has {share:.0%} of its terms",
        call=verdict.call,
    )


async def _outcome(item: RubricItem, judge: Judge) -> Check:
    """A draft that lacks a sum which the expert awarded has missed, whatever the judge would say."""
    if missing := absent_figure(" ".join(_AMOUNT.findall(item.description)), judge.trajectory.draft):
        return Check(signal="rubric", name=item.id, score=0.0, detail=f"the draft does not award {missing}")
    verdict = await judge.ask("rubric_item", description=item.description)
    detail = f"asked if the conclusions agree, the judge says {verdict.label}"
    return Check(signal="rubric", name=item.id, score=CREDIT[verdict.label], detail=detail, call=verdict.call)


def _counted(item: RubricItem, found: int, enough: int, detail: str) -> Check:
    score = 0.0 if not found else 1.0 if found >= enough else 0.5
    return Check(signal="rubric", name=item.id, score=score, detail=detail)
