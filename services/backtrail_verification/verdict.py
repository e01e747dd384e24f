"""RetroGen step 3: gates, then the four signals, then the decision."""

from collections.abc import Sequence
from statistics import fmean

from backtrail.llm.model import Model, both
from backtrail.llm.prompts import Prompts
from backtrail.records.anchor import OUTCOME, Anchor
from backtrail.records.options import Floors
from backtrail.records.trajectory import Check, Claim, Scores, Status, Trajectory
from backtrail.text.markup import inert
from backtrail.text.words import clip
from backtrail_verification.consistency import consistency_checks
from backtrail_verification.gates import tripped_gates
from backtrail_verification.grounding import ground, grounding_score
from backtrail_verification.judge import Judge
from backtrail_verification.moments import final_transcript
from backtrail_verification.quality import quality_checks
from backtrail_verification.rubric import rubric_checks


async def verify(
    trajectory: Trajectory, anchor: Anchor, model: Model, prompts: Prompts, threshold: float, floors: Floors
) -> Trajectory:
    """The trajectory, kept or rejected. If a judge fails this raises: an unscored trace is never a zero."""
    if reasons := tripped_gates(trajectory, anchor):
        return trajectory.model_copy(update={"status": Status.REJECTED, "reasons": tuple(reasons)})
    transcript, judge = final_transcript(trajectory), Judge(trajectory, model, prompts)

    async def of_the_draft() -> list[Check]:
        # One after the other, so that the server has the draft in its cache for the second.
        return [*await rubric_checks(judge, transcript), *await quality_checks(judge, transcript)]

    asked, grounded = await both(of_the_draft(), ground(trajectory, model, prompts, inert(anchor.brief.given)))
    checks = (*asked, *consistency_checks(trajectory, anchor.names, transcript))
    claims = tuple(grounded)
    scores = combine(checks, claims)
    reasons = shortfalls(scores, claims, threshold, floors)
    # Sound steps to the wrong conclusion must not be averaged into a pass.
    reasons += [f"wrong_outcome: {check.detail}" for check in checks if check.name == OUTCOME and check.score < 1]
    return trajectory.model_copy(
        update={
            "status": Status.REJECTED if reasons else Status.KEPT,
            "reasons": tuple(reasons),
            "scores": scores,
            "checks": checks,
            "claims": claims,
            "provenance": trajectory.provenance.model_copy(update={"judge": model.info.identity}),
        }
    )


def combine(checks: Sequence[Check], claims: Sequence[Claim]) -> Scores:
    """Each signal is the mean of its parts, and the overall score weighs the four equally."""
    signals = {
        signal: fmean(check.score for check in checks if check.signal == signal)
        for signal in ("rubric", "quality", "consistency")
    }
    signals["grounding"] = grounding_score(claims)
    return Scores(**signals, overall=fmean(signals.values()))


def shortfalls(scores: Scores, claims: Sequence[Claim], threshold: float, floors: Floors) -> list[str]:
    least = {**floors.model_dump(), "overall": threshold}
    reasons = [
        f"low_{signal}: {score:.3f} is below {least[signal]:g}"
        for signal, score in scores.model_dump().items()
        if score < least[signal]
    ]
    # A sentence that frames the sources without citing one counts in the mean, but only a plain fault sinks it.
    weak = [claim for claim in claims if (claim.cited or claim.fault) and claim.support < floors.claim]
    if worst := min(weak, key=lambda claim: claim.support, default=None):
        cause = worst.fault or f"its support is {worst.support:.2f}"
        reasons.append(f"unsupported_claim: {clip(worst.text, 120)!r}: {cause}")
    return reasons
