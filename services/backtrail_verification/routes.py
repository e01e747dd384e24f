"""The verifier over HTTP, for claims and traces that were made elsewhere. It repairs nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Body

from backtrail.domains.registry import installed_domains
from backtrail.errors import CallError, InputError, ServiceError
from backtrail.llm.model import together
from backtrail.records.base import overlaid
from backtrail.records.options import VerificationSettings
from backtrail.records.trajectory import Status, Trajectory
from backtrail.records.verifying import (
    MAX_BODY_BYTES,
    ClaimScores,
    ClaimsRequest,
    ForeignTrace,
    TracesRequest,
    Verified,
    VerifiedTraces,
)
from backtrail.web.app import Service
from backtrail_verification.foreign import adopted
from backtrail_verification.grounding import claim_against
from backtrail_verification.judges import Judges, Panel
from backtrail_verification.verdict import concluded, counted

_PASSAGE = (
    "One recurrent network, trained on hundreds of catchments, predicts peak flows better than calibrated models."
)
_CLAIM = "A single network can beat calibrated models at predicting peak flows"
_CLAIMS = {"claims": [{"claim": f"{_CLAIM}.", "evidence": [_PASSAGE]}]}
_TRACES = {
    "trajectories": [{"task": "Review peak flow models.", "sources": [{"text": _PASSAGE}], "draft": f"{_CLAIM} [1]."}]
}


def reward(trajectory: Trajectory) -> float:
    """Any fault costs more than polish can earn back, and a group whose drafts all have faults still gets a signal."""
    return (trajectory.scores.overall or 0.0) * (1.0 if trajectory.status == Status.KEPT else 0.5)


def verification_service(panel: Callable[[], Awaitable[Panel]], defaults: VerificationSettings) -> Service:
    routes = APIRouter(prefix="/v1/verify", tags=["verification"])
    thresholds = {domain.name: domain.threshold for domain in installed_domains()}

    async def ready() -> Judges:
        try:
            return await (await panel()).judges()
        except InputError as error:
            raise ServiceError(f"the server's judge cannot be used: {error}") from error

    @routes.post("/claims")
    async def verify_claims(request: Annotated[ClaimsRequest, Body(examples=[_CLAIMS])]) -> ClaimScores:
        """How well each claim's evidence supports it, from 0 to 1."""
        judges = await ready()
        claims = await asyncio.to_thread(lambda: [claim_against(c.claim, c.evidence) for c in request.claims])
        judged = await together(judges.claim(judges.prepared(claim)) for claim in claims)
        return ClaimScores(scores=[claim.support for claim in judged], judging=judges.account)

    @routes.post("/trajectories")
    async def verify_trajectories(request: Annotated[TracesRequest, Body(examples=[_TRACES])]) -> VerifiedTraces:
        """The gates, the four scores and a reward. A trace whose judge failed is `failed`, with no reward."""
        given = request.verification.model_dump(exclude_unset=True) if request.verification else {}
        settings = VerificationSettings(**overlaid(defaults.model_dump() | {"stop_early": False}, given))
        judges = await ready()

        async def one(number: int, trace: ForeignTrace) -> Verified:
            own = settings.with_default(thresholds.get(trace.domain, thresholds["general"]))
            return await _verified(trace, str(number), judges, own)

        found = await together(one(number, trace) for number, trace in enumerate(request.trajectories))
        return VerifiedTraces(trajectories=found, judging=judges.account)

    return Service(routes, {"/v1/verify": MAX_BODY_BYTES})


async def _verified(trace: ForeignTrace, name: str, judges: Judges, settings: VerificationSettings) -> Verified:
    trajectory = await asyncio.to_thread(lambda: counted(*adopted(trace, name), judges))
    try:
        if trajectory.status == Status.PENDING:
            trajectory = await concluded(trajectory, judges, settings)
    except CallError as error:
        return Verified(id=trajectory.id, status=Status.FAILED, reasons=(f"verify_failed: {error}",))
    return Verified(
        **{key: value for key, value in trajectory if key in Verified.model_fields}, reward=reward(trajectory)
    )
