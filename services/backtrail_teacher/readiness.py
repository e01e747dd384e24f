"""Getting the teacher ready: reaching its model, and finding or making a calibrated policy for that model."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from backtrail.errors import BacktrailError, InputError, NoServerError
from backtrail.llm.model import Model
from backtrail.llm.sharing import Once
from backtrail_teacher.calibration import BUILT_IN, NEAR_CHANCE, built_in_cases, calibrate
from backtrail_teacher.catalogue import Policies
from backtrail_teacher.policy import Policy
from backtrail_teacher.verdicts import Examiner

logger = logging.getLogger(__name__)


class Readiness:
    """An attempt that fails is made again when the teacher is next needed, so the model may come up later."""

    def __init__(self, connect: Callable[[], Coroutine[Any, Any, Model]], policies: Policies, policy: Policy) -> None:
        self.policy = policy
        """The one in use: as it was asked for, until it has been calibrated."""
        self.problem: str | None = None
        self._connect = Once(connect)
        self._policies = policies
        self._model: Model | None = None
        self._others: dict[str, Readiness] = {}
        self._attempt: asyncio.Task[Examiner] | None = None

    async def of(self, name: str | None) -> "Readiness":
        """For a request that pins a policy. One that is for another model is refused."""
        if name is None or name == self.policy.id:
            return self
        if name not in self._others:
            policy = await asyncio.to_thread(self._policies.named, name)
            self._others.setdefault(name := policy.id, Readiness(self._connect, self._policies, policy))
        with suppress(NoServerError):
            await self._others[name].model()
        return self._others[name]

    async def model(self) -> Model:
        if self._model is None:
            model = await self._connect()
            wanted = self.policy.calibration and self.policy.calibration.model
            if wanted and wanted != model.info.identity:
                raise InputError(f"policy {self.policy.id} is for the model {wanted}, not {model.info.identity}")
            if not wanted:
                self.policy = self._policies.calibrated(self.policy, model.info.identity) or self.policy
            self._model = model
        return self._model

    def start(self) -> asyncio.Task[Examiner]:
        attempt = self._attempt
        if attempt is None or (attempt.done() and (attempt.cancelled() or attempt.exception())):
            self._attempt = attempt = asyncio.create_task(self._prepare())
            # Nobody may be waiting when it fails; `problem` tells of that.
            attempt.add_done_callback(lambda done: done.cancelled() or done.exception())
        return attempt

    async def examiner(self) -> Examiner:
        # A request's deadline must not stop the calibration that the next request needs too.
        return await asyncio.shield(self.start())

    async def _prepare(self) -> Examiner:
        try:
            model = await self.model()
            if self.policy.calibration is None:
                logger.info("Calibrating %s for %s on the %s.", self.policy.id, model.info.name, BUILT_IN)
                self.problem = "still calibrating; requests that need the model wait for that"
                calibrated = await calibrate(Examiner(model, self.policy), built_in_cases(), BUILT_IN)
                self._policies.freeze(calibrated)
                self.policy = calibrated
        except BacktrailError as error:
            self.problem = str(error)
            logger.warning("The teacher cannot judge yet: %s", error)
            raise
        self.problem = None
        report_calibration(self.policy)
        return Examiner(model, self.policy)


def report_calibration(policy: Policy) -> None:
    if found := policy.calibration:
        summary = f"threshold {policy.threshold:.3f}, AUC {found.auc:.2f} on {found.cases} {found.source}"
        logger.info("Policy %s: %s.", policy.id, summary)
        if found.model_auc < NEAR_CHANCE:
            helped = f" Word overlap supplies {policy.word_weight:.0%} of its verdict." if policy.word_weight else ""
            logger.warning(
                "The model alone is near chance (AUC %.2f).%s Use a stronger teacher.", found.model_auc, helped
            )
