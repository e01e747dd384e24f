"""The quality signal: what can be counted, and two questions to a judge that has shown it can answer them."""

from collections.abc import Sequence

from backtrail.agent.drafts import MOSTLY_COPIED, draft_copied_share, draft_prose, draft_sections
from backtrail.agent.transcript import Transcript
from backtrail.records.trajectory import Check, Claim, Trajectory
from backtrail.text.chinese import has_han
from backtrail.text.citations import without_citations
from backtrail.text.overlap import copied_share, grams
from backtrail.text.sentences import sentences
from backtrail.text.support import claim_terms
from backtrail.text.words import terms, words

ASPECTS = ("clear", "informative")
_FULL_WORDS = 200
_FULL_SOURCES = 5
_SAYS_SOMETHING = 0.6
"""The word overlap above which a sentence with no citation still tells of the sources."""
_LEAST_COPIED_WORDS = 12


def quality_checks(trajectory: Trajectory, transcript: Transcript, claims: Sequence[Claim], asks: bool) -> list[Check]:
    prose = draft_prose(trajectory.draft)
    length, sources = len(words(prose)), len(transcript.citations(trajectory.draft))
    copied, substance = (
        draft_copied_share(trajectory.draft, transcript),
        min(length / _FULL_WORDS, sources / _FULL_SOURCES),
    )
    checks = [
        Check(signal="quality", name="substance", score=min(1, substance), detail=f"{length} words, {sources} sources"),
        Check(
            signal="quality",
            name="own words",
            score=max(0, 1 - copied / MOSTLY_COPIED),
            detail=f"{copied:.0%} is copied",
        ),
        _padding(trajectory.draft, transcript, claims),
    ]
    if len(lifted := _lifted(prose, transcript)) > 1:
        detail = f"{len(lifted)} sentences are a source's own, without quotation marks"
        checks.append(Check(signal="quality", name="synthesis", score=0.0, detail=detail, vital="copied_passages"))
    return checks + [Check(signal="quality", name=aspect, score=1.0, pending=True) for aspect in ASPECTS if asks]


def _padding(draft: str, transcript: Transcript, claims: Sequence[Claim]) -> Check:
    """A section may open with a sentence that only frames it."""
    telling = {claim.text for claim in claims if claim.overlap >= _SAYS_SOMETHING and len(claim_terms(claim.text)) > 3}
    earlier: list[set[str]] = []
    idle = 0
    for section in draft_sections(draft):
        for at, text in enumerate(sentences(section.text)):
            # A judgment's reasoning applies its sources to the facts, in many sentences that cite nothing.
            empty = at > 0 and not (transcript.citations(text) or text in telling or has_han(text))
            own = set(terms(without_citations(text)))
            idle += empty or any(len(own & other) > 0.6 * len(own | other) for other in earlier)
            earlier.append(own)
    return Check(
        signal="quality",
        name="no padding",
        score=max(0, 1 - 3 * idle / len(earlier)),
        detail=f"{idle} of {len(earlier)} sentences say nothing, or repeat another",
        vital="padding" if idle >= max(3, len(earlier) / 4) else None,
    )


def _lifted(prose: str, transcript: Transcript) -> list[str]:
    """Not in Chinese, where a court repeats a statute's words by convention."""
    sources = grams(*(document.text for document in transcript.opened.values()))
    plain = (text for text in sentences(prose) if not ({'"', "“"} & {*text} or has_han(text)))
    return [text for text in plain if len(words(text)) >= _LEAST_COPIED_WORDS and copied_share(text, sources) >= 0.9]
