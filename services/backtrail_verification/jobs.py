"""The verify job: load, call, and hand back what is to be saved."""

from dataclasses import dataclass
from pathlib import Path

from backtrail.jobs.job import Job, Outcome
from backtrail.records.options import VerificationSettings
from backtrail.store.batch import Batch
from backtrail_verification.judges import Panel
from backtrail_verification.verdict import Mend, verify

PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class VerificationJobs:
    batch: Batch
    panel: Panel
    settings: VerificationSettings
    mend: Mend

    async def verify(self, job: Job) -> Outcome:
        anchor, trajectory = await self.batch.anchored_candidate(job.position, job.candidate)
        judges = await self.panel.judges(job.failures)
        return Outcome([await verify(trajectory, anchor, judges, self.settings, self.mend)])
