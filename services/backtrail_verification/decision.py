"""From checks and claims to scores and reasons. What is still pending counts at the most that it could earn."""

from collections.abc import Sequence
from statistics import fmean

from backtrail.records.options import VerificationSettings
from backtrail.records.trajectory import Check, Claim, Scores, Status, Trajectory
from backtrail.text.words import clip

SIGNALS = ("rubric", "quality", "grounding", "consistency")


def bounds(checks: Sequence[Check], claims: Sequence[Claim], settings: VerificationSettings) -> dict[str, float]:
    """Each signal is the mean of its parts. A claim that is made in a note and again in the draft counts once."""
    parts = {signal: [check.score for check in checks if check.signal == signal] or [1.0] for signal in SIGNALS}
    parts["grounding"] = list({claim.text: claim.support for claim in claims}.values()) or [0.0]
    signals = {signal: fmean(scores) for signal, scores in parts.items()}
    return signals | {"overall": fmean(signals.values(), [getattr(settings.weights, signal) for signal in signals])}


def unsupported(claims: Sequence[Claim], floor: float) -> list[Claim]:
    """A sentence that frames the sources without citing one counts in the mean, but only a plain fault sinks it."""
    return [claim for claim in claims if floor and (claim.fault or (claim.cited and claim.support < floor))]


def shortfalls(checks: Sequence[Check], claims: Sequence[Claim], settings: VerificationSettings) -> list[str]:
    """A signal whose floor is 0 has no vital checks either."""
    least = {**settings.floors.model_dump(), "overall": settings.threshold or 0.0}
    reasons = [
        f"low_{signal}: {score:.3f} is below {least[signal]:g}"
        for signal, score in bounds(checks, claims, settings).items()
        if score < least[signal]
    ]
    if worst := min(unsupported(claims, least["claim"]), key=lambda claim: claim.support, default=None):
        cause = worst.fault or f"its support is {'at most ' * worst.pending}{worst.support:.2f}"
        reasons.append(f"unsupported_claim: {clip(worst.text, 120)!r}: {cause}")
    vital = {c.vital: c.detail for c in checks if c.vital and c.score < 1 and least[c.signal]}
    return reasons + [f"{reason}: {detail}" for reason, detail in vital.items()]


def is_pending(trajectory: Trajectory) -> bool:
    return any(check.pending for check in trajectory.checks) or any(claim.pending for claim in trajectory.claims)


def decided(trajectory: Trajectory, settings: VerificationSettings) -> Trajectory:
    """Kept or rejected; or still pending, if that rests on a question that has not been asked."""
    checks, claims = trajectory.checks, trajectory.claims
    reasons, waiting = shortfalls(checks, claims, settings), is_pending(trajectory)
    unknown = {*(c.signal for c in checks if c.pending), *("grounding" for claim in claims if claim.pending)}
    known = {s: value for s, value in bounds(checks, claims, settings).items() if s not in unknown}
    return trajectory.model_copy(
        update={
            "status": Status.REJECTED if reasons else Status.PENDING if waiting else Status.KEPT,
            "reasons": tuple(reasons),
            "scores": Scores(**known | ({"overall": None} if waiting else {})),
            "provenance": trajectory.provenance.model_copy(update={"threshold": settings.threshold}),
        }
    )
