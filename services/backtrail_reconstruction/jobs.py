"""The anchor and reconstruct jobs: load, call, and hand back what is to be saved."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from backtrail.client.tools import Tools
from backtrail.domains.domain import Domain
from backtrail.jobs.job import Job, Outcome
from backtrail.llm.model import Model, both
from backtrail.llm.prompts import Prompts
from backtrail.llm.sharing import Shared
from backtrail.records.options import Plan
from backtrail.records.trajectory import Status, Trajectory
from backtrail.store.batch import Batch
from backtrail_reconstruction.anchor import induce_anchor
from backtrail_reconstruction.candidate import Reconstructor
from backtrail_reconstruction.evidence import recover
from backtrail_reconstruction.probe import choose_drafting
from backtrail_reconstruction.wording import Wording

PROMPTS = Path(__file__).with_name("prompts")


@dataclass
class ReconstructionJobs:
    batch: Batch
    plan: Plan
    domain: Domain
    model: Model
    tools: Tools
    prompts: Prompts
    _reconstructor: Reconstructor | None = None
    _probing: Shared[Literal["whole", "piecewise"]] = field(default_factory=Shared)

    async def anchor(self, job: Job) -> Outcome:
        batch, plan = self.batch, self.plan
        artifact, candidates = await batch.database.read(
            lambda c: (batch.artifact(c, job.position), batch.candidates(c, job.position, None))
        )
        recovery = await recover(artifact, self.domain, self.tools)
        if not recovery.evidence and plan.method == "retrogen":
            cited = len({cue.text for cue in artifact.cues})
            return _rejected(candidates, f"no_recovered_evidence: the corpus holds none of {cited} cited sources")
        model = self.model.after_failures(job.failures)
        inducing = induce_anchor(artifact, recovery, model, self.prompts, plan.reconstruction.max_themes, plan.seed)
        anchor, _ = await both(inducing, self._probed())
        if anchor is None:
            return _rejected(candidates, "no_task: the model worded no task that fits the artifact and names nothing")
        return Outcome(candidates, anchor)

    async def reconstruct(self, job: Job) -> Outcome:
        anchor, candidate = await self.batch.anchored_candidate(job.position, job.candidate)
        return Outcome([await (await self._probed()).reconstruct(candidate, anchor, job.failures)])

    async def _probed(self) -> Reconstructor:
        """The first anchors start the probe, so that no candidate has to wait for it."""
        if self._reconstructor is None:
            model, prompts, settings = self.model, self.prompts, self.plan.reconstruction
            drafting = await self._probing.result("", lambda: choose_drafting(model, prompts, settings))
            self._reconstructor = Reconstructor(model, self.tools, prompts, Wording.load(prompts), settings, drafting)
        return self._reconstructor


def _rejected(candidates: list[Trajectory], reason: str) -> Outcome:
    return Outcome([c.model_copy(update={"status": Status.REJECTED, "reasons": (reason,)}) for c in candidates])
