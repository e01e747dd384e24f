"""The anchor and reconstruct jobs: load, call, and hand back what is to be saved."""

from dataclasses import dataclass
from pathlib import Path

from backtrail.domains.domain import Domain
from backtrail.jobs.job import Job, Outcome
from backtrail.records.trajectory import Status, Trajectory
from backtrail.store.batch import Batch
from backtrail_reconstruction.anchor import induce_anchor
from backtrail_reconstruction.candidate import Reconstructor
from backtrail_reconstruction.evidence import recover

PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class ReconstructionJobs:
    batch: Batch
    domain: Domain
    reconstructor: Reconstructor

    async def anchor(self, job: Job) -> Outcome:
        batch, parts = self.batch, self.reconstructor
        artifact, candidates = await batch.database.run(
            lambda c: (batch.artifact(c, job.position), batch.candidates(c, job.position, None))
        )
        provenance = candidates[0].provenance
        recovery = await recover(artifact, self.domain, parts.tools)
        if not recovery.evidence and provenance.method == "retrogen":
            cited = len({cue.text for cue in artifact.cues})
            return _rejected(candidates, f"no_recovered_evidence: the corpus holds none of {cited} cited sources")
        model = parts.model.after_failures(job.failures)
        anchor = await induce_anchor(
            artifact, recovery, model, parts.prompts, parts.settings.max_themes, provenance.seed
        )
        if anchor is None:
            return _rejected(candidates, "no_task: the model worded no task that fits the artifact and names nothing")
        return Outcome(candidates, anchor)

    async def reconstruct(self, job: Job) -> Outcome:
        anchor, candidate = await self.batch.anchored_candidate(job.position, job.candidate)
        return Outcome([await self.reconstructor.reconstruct(candidate, anchor, job.failures)])


def _rejected(candidates: list[Trajectory], reason: str) -> Outcome:
    return Outcome([c.model_copy(update={"status": Status.REJECTED, "reasons": (reason,)}) for c in candidates])
