"""RetroGen step 3: gates, then the four signals, cheapest first, and one repair."""

from collections.abc import Awaitable, Callable, Collection
from statistics import median

from backtrail.llm.model import Model, together
from backtrail.records.anchor import Anchor
from backtrail.records.options import VerificationSettings
from backtrail.records.trajectory import Scores, Status, Trajectory
from backtrail.text.markup import inert
from backtrail_verification.consistency import consistency_checks
from backtrail_verification.decision import decided, shortfalls, unsupported
from backtrail_verification.gates import tripped_gates
from backtrail_verification.grounding import find_claims
from backtrail_verification.judges import Judges
from backtrail_verification.moments import final_transcript
from backtrail_verification.quality import quality_checks
from backtrail_verification.rubric import rubric_checks

Mend = Callable[[Trajectory, Collection[str], Model | None], Awaitable[Trajectory]]
"""Rewrites the given sentences; or, with no model, takes them out."""
_FEW = (3, 5)
"""Half of a draft's claims, within these limits."""


async def verify(
    trajectory: Trajectory, anchor: Anchor, judges: Judges, settings: VerificationSettings, mend: Mend | None = None
) -> Trajectory:
    """The trajectory, kept or rejected. If a judge fails this raises: an unscored trace is never a zero."""
    trajectory = counted(trajectory, anchor, judges)
    # A sentence is written again only once. If the new one fails too, it is taken out.
    for writer in (judges.model, None) if settings.repair else ():
        if not (mend and trajectory.status == Status.PENDING and _could_be_mended(trajectory, settings)):
            break
        trajectory = await _with_claims_judged(trajectory, judges)
        weak = unsupported(trajectory.claims, settings.floors.claim)
        if not (weak and _could_be_mended(trajectory, settings)):
            break
        mended = await mend(trajectory, list(dict.fromkeys(claim.text for claim in weak)), writer)
        trajectory = counted(mended, anchor, judges)
    return await concluded(trajectory, judges, settings) if trajectory.status == Status.PENDING else trajectory


def counted(trajectory: Trajectory, anchor: Anchor, judges: Judges) -> Trajectory:
    """With all that needs no model. Only a gate rejects it here."""
    signed = trajectory.provenance.model_copy(update={"judge": judges.identity, "judging": judges.account})
    fresh = {"scores": Scores(), "checks": (), "claims": (), "provenance": signed}
    if reasons := tripped_gates(trajectory, anchor):
        return trajectory.model_copy(update=fresh | {"status": Status.REJECTED, "reasons": tuple(reasons)})
    transcript = final_transcript(trajectory)
    claims = tuple(map(judges.prepared, find_claims(trajectory, inert(anchor.brief.given))))
    checks = (
        *rubric_checks(trajectory, transcript, judges.asks("rubric")),
        *quality_checks(trajectory, transcript, claims, judges.asks("quality")),
        *consistency_checks(trajectory, anchor.names, transcript),
    )
    return trajectory.model_copy(update=fresh | {"status": Status.PENDING, "checks": checks, "claims": claims})


async def concluded(trajectory: Trajectory, judges: Judges, settings: VerificationSettings) -> Trajectory:
    """Ask what is pending. Scores only fall as they are asked, so what falls short early would at the end."""
    for signal in ("grounding", "rubric", "quality"):
        if settings.stop_early and shortfalls(trajectory.checks, trajectory.claims, settings):
            break
        if signal == "grounding":
            trajectory = await _with_claims_judged(trajectory, judges)
            continue
        # One signal after the other, so that the server has the draft in its cache for the second.
        waiting = [at for at, check in enumerate(trajectory.checks) if check.pending and check.signal == signal]
        answers = await together(judges.check(trajectory.checks[at], trajectory) for at in waiting)
        checks = dict(enumerate(trajectory.checks)) | dict(zip(waiting, answers, strict=True))
        trajectory = trajectory.model_copy(update={"checks": tuple(checks.values())})
    return decided(trajectory, settings)


async def _with_claims_judged(trajectory: Trajectory, judges: Judges) -> Trajectory:
    return trajectory.model_copy(update={"claims": tuple(await together(map(judges.claim, trajectory.claims)))})


def _could_be_mended(trajectory: Trajectory, settings: VerificationSettings) -> bool:
    """Only a few of the draft's sentences are unsupported, and nothing else is wrong."""
    last, claims = len(trajectory.steps) - 1, trajectory.claims
    weak = [claim for claim in unsupported(claims, settings.floors.claim) if claim.step == last]
    in_draft = sum(claim.step == last for claim in claims)
    perfect = [claim.model_copy(update={"support": 1.0, "fault": None}) for claim in claims]
    few = len(weak) <= median((*_FEW, in_draft / 2)) and len(weak) < in_draft
    return few and not shortfalls(trajectory.checks, perfect, settings)
