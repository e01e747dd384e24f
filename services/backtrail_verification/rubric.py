"""The rubric signal: each item is met (1), partly met (0.5) or missed (0). What can be counted is not asked."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from backtrail.agent.drafts import draft_prose, draft_sections
from backtrail.agent.transcript import Transcript
from backtrail.records.anchor import OUTCOME, RubricItem
from backtrail.records.trajectory import Check, Trajectory
from backtrail.text.overlap import coverage, similarity
from backtrail.text.sentences import sentences
from backtrail.text.support import absent_figure, claim_terms
from backtrail.text.words import terms

_ENOUGH_SOURCES = 3
_AMOUNT = re.compile(r"\d[\d,.]*(?=元)")
_RULING = re.compile("驳回|撤销|维持|不准|不予|准予|解除|无效|违法|给付|偿还|返还|赔偿|支付|连带")
_REST_DISMISSED = re.compile("驳回[^。；]{0,30}其[他余它]")


def rubric_checks(trajectory: Trajectory, transcript: Transcript, asks: bool) -> list[Check]:
    """With `asks`, the items that need a judge are left pending; without, the draft's words decide them."""
    checks = [_check(item, trajectory, transcript, asks) for item in trajectory.rubric]
    return [*checks, *_dropped_themes(trajectory, transcript)]


def _dropped_themes(trajectory: Trajectory, transcript: Transcript) -> Iterator[Check]:
    """A theme for which nothing was found is a gap. One whose sources were read, and then left out, is a fault."""
    cited, headed = set(transcript.citations(trajectory.draft)), _headed_themes(trajectory)
    for item, following in pairwise(trajectory.rubric):
        read = transcript.opened.keys() & following.sources
        others = {found for other in trajectory.rubric if other is not following for found in other.sources}
        if item.theme and read and item.theme not in headed and not (read - others) & cited:
            detail = f"sources on {item.theme!r} were read, but the draft has no section on it"
            yield Check(signal="rubric", name="themes", score=0.0, detail=detail, vital="missing_theme")


def _headed_themes(trajectory: Trajectory) -> set[str]:
    """Themes often share words, so a heading counts only for those that it fits best."""
    themes, headed = [item.theme for item in trajectory.rubric if item.theme], set[str]()
    for section in draft_sections(trajectory.draft):
        fits = {
            theme: (coverage(terms(theme), section.heading), similarity(theme, section.heading)) for theme in themes
        }
        headed |= {theme for theme, fit in fits.items() if fit[0] >= 0.5 and fit == max(fits.values())}
    return headed


def _check(item: RubricItem, trajectory: Trajectory, transcript: Transcript, asks: bool) -> Check:
    draft = trajectory.draft
    sections = draft_sections(draft)
    if item.counted == "sources":
        found = len(set(item.sources).intersection(transcript.citations(draft)))
        enough = min(_ENOUGH_SOURCES, -(-len(item.sources) // 2))
        return _counted(item, found, enough, f"cites {found} of {len(item.sources)}")
    if item.counted == "sections":
        themes = [other.theme for other in trajectory.rubric if other.theme]
        found = len(_headed_themes(trajectory))
        return _counted(item, found, len(themes), f"{found} of {len(themes)} themes have a section")
    if item.counted == "relations":
        found = sum(any(len(transcript.citations(s)) > 1 for s in sentences(part.text)) for part in sections)
        detail = f"{found} of {len(sections)} sections have a sentence on several sources"
        return _counted(item, found, -(-len(sections) // 2), detail)

    if item.id == OUTCOME:
        return _outcome(item, draft, asks)

    # A judge is easily pleased, so an item earns no more than the draft's words allow.
    wanted = set(terms(item.theme)) if item.theme else claim_terms(item.description)
    share = coverage(wanted, draft_prose(draft))
    score = 1.0 if share >= 0.5 else 0.5 if share >= 0.25 else 0.0
    detail = f"the draft has {share:.0%} of its terms"
    return Check(signal="rubric", name=item.id, score=score, detail=detail, pending=asks and score > 0)


def _outcome(item: RubricItem, draft: str, asks: bool) -> Check:
    """A draft that lacks a sum which the expert awarded has missed, whatever a judge would say."""
    check = partial(Check, signal="rubric", name=item.id, vital="wrong_outcome")
    if missing := absent_figure(" ".join(_AMOUNT.findall(item.description)), draft):
        return check(score=0.0, detail=f"the draft does not award {missing}")
    if asks:
        return check(score=1.0, detail="it awards the same sums", pending=True)
    last = draft_sections(draft)[-1].paragraphs[-1]
    alike = set(_RULING.findall(_REST_DISMISSED.sub("", last))) == set(
        _RULING.findall(_REST_DISMISSED.sub("", item.description))
    )
    return check(
        score=float(alike), detail=f"it has the same sums, and {'the same' if alike else 'other'} words of ruling"
    )


def _counted(item: RubricItem, found: int, enough: int, detail: str) -> Check:
    score = 0.0 if not found else 1.0 if found >= enough else 0.5
    return Check(signal="rubric", name=item.id, score=score, detail=detail)
