"""The quality signal: two questions to the judge, and three things that can be counted."""

from backtrail.agent.drafts import MOSTLY_COPIED, draft_copied_share, draft_prose
from backtrail.agent.transcript import Transcript
from backtrail.llm.model import together
from backtrail.records.trajectory import Check
from backtrail.text.overlap import similarity
from backtrail.text.sentences import sentences
from backtrail.text.words import words
from backtrail_verification.judge import CREDIT, Judge

_FULL_WORDS = 200
_FULL_SOURCES = 5


async def quality_checks(judge: Judge, transcript: Transcript) -> list[Check]:
    draft = judge.trajectory.draft
    prose = draft_prose(draft)
    parts, length, sources = sentences(prose), len(words(prose)), len(transcript.citations(draft))
    repeats = sum(any(similarity(part, other) > 0.6 for other in parts[:at]) for at, part in enumerate(parts))
    copied = draft_copied_share(draft, transcript)
    counted = (
        (
            "substance",
            min(1, length / _FULL_WORDS, sources / _FULL_SOURCES),
            f"{length} words, {sources} sources",
        ),
        ("own words", max(0, 1 - copied / MOSTLY_COPIED), f"{copied:.0%} is copied"),
        (
            "no padding",
            max(0, 1 - 3 * repeats / len(parts)),
            f"{repeats} of {len(parts)} sentences repeat another",
        ),
    )
    return [
        *(Check(signal="quality", name=name, score=score, detail=detail) for name, score, detail in counted),
        *await together(_asked(judge, aspect) for aspect in ("clear", "informative")),
    ]


async def _asked(judge: Judge, aspect: str) -> Check:
    verdict = await judge.ask("quality", aspect=aspect)
    score = sum(CREDIT[label] * probability for label, probability in verdict.probabilities.items())
    return Check(
        signal="quality",
        name=aspect,
        score=score,
        detail=f"the judge says {verdict.label}",
        call=verdict.call,
    )
