"""The verify job: load, call, and hand back what is to be saved."""

from dataclasses import dataclass
from pathlib import Path

from backtrail.jobs.job import Job, Outcome
from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompts
from backtrail.records.options import Floors
from backtrail.store.batch import Batch
from backtrail_verification.verdict import verify

PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class VerificationJobs:
    batch: Batch
    model: Model
    prompts: Prompts
    threshold: float
    floors: Floors

    async def verify(self, job: Job) -> Outcome:
        anchor, trajectory = await self.batch.anchored_candidate(job.position, job.candidate)
        model = self.model.after_failures(job.failures)
        return Outcome([await verify(trajectory, anchor, model, self.prompts, self.threshold, self.floors)])
