"""Each job's handler, put together from its batch's plan. Every way of running goes through this."""

import asyncio
from collections.abc import Callable
from functools import cache, partial

from backtrail.client.tools import Tools
from backtrail.domains.registry import find_domain
from backtrail.jobs.job import Handler, Job, Outcome, Reading, Stage
from backtrail.llm.model import Model
from backtrail.llm.sharing import Shared
from backtrail.llm.transport import Transport
from backtrail.records.options import Plan
from backtrail.store.batch import Batch
from backtrail.store.journal import StoredJournal
from backtrail_cli import wiring
from backtrail_cli.settings import Settings
from backtrail_reconstruction.jobs import ReconstructionJobs
from backtrail_reconstruction.repair import Repairer
from backtrail_tools.index import Index
from backtrail_tools.toolbox import Toolbox
from backtrail_verification.jobs import VerificationJobs
from backtrail_verification.judges import Panel

_BATCHES_HELD = 256
_LIBRARIES_HELD = 32
_SPARE_JOBS = 8


class Workshop:
    def __init__(
        self, settings: Settings, parts: wiring.Parts, transport: Transport, tools: Callable[[str], Tools]
    ) -> None:
        """`tools` gives those of an index's version."""
        self.transport = transport
        self._parts = parts
        self._database = parts.database
        self._tools = tools
        self._handlers: dict[str, dict[Stage, Handler]] = {}
        self._preparing: Shared[dict[Stage, Handler]] = Shared()
        self._prompts = cache(partial(wiring.load_prompts, settings))
        self._libraries: dict[str, Tools] = {}
        self._indexing: Shared[Tools] = Shared()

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
        domain, model = (
            find_domain(plan.domain, plan.definition),
            Model(self.transport, StoredJournal(self._database, batch.id)),
        )
        prompts = self._prompts(domain)
        reconstruction = ReconstructionJobs(
            batch, plan, domain, model, partial(self._tools_of, batch, plan.corpus), prompts
        )
        panel = Panel(model, prompts, partial(self._parts.nli, model.journal))
        criteria = plan.verification.with_default(domain.threshold)
        verification = VerificationJobs(batch, panel, criteria, Repairer(prompts, plan.reconstruction))
        return {
            Stage.ANCHOR: reconstruction.anchor,
            Stage.RECONSTRUCT: reconstruction.reconstruct,
            Stage.VERIFY: verification.verify,
        }

    async def _tools_of(self, batch: Batch, corpus: str | None, library: str | None) -> Tools:
        """An artifact's own documents are indexed here, where no other artifact's agent can reach them."""
        if library is None:
            return self._tools(corpus or "")

        async def index() -> Tools:
            documents = await self._database.read(lambda connection: batch.library(connection, library))
            return Toolbox(await asyncio.to_thread(Index.passing, documents, library))

        held = self._libraries.pop(library, None)
        tools = self._libraries[library] = held or await self._indexing.result(library, index)
        if len(self._libraries) > _LIBRARIES_HELD:
            del self._libraries[next(iter(self._libraries))]
        return tools
