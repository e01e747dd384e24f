"""Each job's handler, put together from its batch's plan. Every way of running goes through this."""

from collections.abc import Callable
from functools import cache

from backtrail.client.tools import Tools
from backtrail.domains.domain import find_domain
from backtrail.jobs.job import Handler, Job, Outcome, Reading, Stage
from backtrail.llm.model import Model
from backtrail.llm.sharing import Shared
from backtrail.llm.transport import Transport
from backtrail.records.options import Plan
from backtrail.store.batch import Batch
from backtrail.store.database import Database
from backtrail.store.journal import StoredJournal
from backtrail_cli import wiring
from backtrail_cli.settings import Settings
from backtrail_reconstruction.jobs import ReconstructionJobs
from backtrail_verification.jobs import VerificationJobs

_BATCHES_HELD = 256
_SPARE_JOBS = 8


class Workshop:
    def __init__(
        self, settings: Settings, database: Database, transport: Transport, tools: Callable[[str], Tools]
    ) -> None:
        """`tools` gives those of an index's version."""
        self.transport = transport
        self._database = database
        self._tools = tools
        self._handlers: dict[str, dict[Stage, Handler]] = {}
        self._preparing: Shared[dict[Stage, Handler]] = Shared()
        self._prompts = cache(lambda domain: wiring.load_prompts(settings, find_domain(domain)))

    def slots(self) -> int:
        """More jobs than calls, since a job also spends time in the tools and the store."""
        capacity = self.transport.capacity
        return 0 if capacity.closed else capacity.limit * 5 // 4 + _SPARE_JOBS

    async def handle(self, job: Job) -> Outcome | Reading:
        handlers = self._handlers.pop(job.batch_id, None) or await self._preparing.result(
            job.batch_id, lambda: self._prepare(Batch(self._database, job.batch_id))
        )
        self._handlers[job.batch_id] = handlers
        if len(self._handlers) > _BATCHES_HELD:
            del self._handlers[next(iter(self._handlers))]
        return await handlers[job.stage](job)

    async def _prepare(self, batch: Batch) -> dict[Stage, Handler]:
        plan = Plan.model_validate_json((await self._database.read(batch.row)).plan)
        domain, model = find_domain(plan.domain), Model(self.transport, StoredJournal(self._database, batch.id))
        prompts = self._prompts(plan.domain)
        reconstruction = ReconstructionJobs(batch, plan, domain, model, self._tools(plan.corpus), prompts)
        threshold = domain.threshold if plan.verification.threshold is None else plan.verification.threshold
        verification = VerificationJobs(batch, model, prompts, threshold, plan.verification.floors)
        return {
            Stage.ANCHOR: reconstruction.anchor,
            Stage.RECONSTRUCT: reconstruction.reconstruct,
            Stage.VERIFY: verification.verify,
        }
