"""`backtrail run`: documents in, verified trajectories out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from backtrail.domains.domain import find_domain
from backtrail.errors import InputError
from backtrail.jobs.job import Stage
from backtrail.jobs.queue import Queue
from backtrail.jobs.worker import work_through
from backtrail.llm.model import Model
from backtrail.records.base import digest
from backtrail.records.summary import Summary
from backtrail.records.trajectory import Status
from backtrail.records.usage import Usage
from backtrail.store.batch import Batch
from backtrail.store.journal import StoredJournal
from backtrail.text.rows import file_digest
from backtrail_cli import intake, results, wiring
from backtrail_cli.folder import OutputFolder
from backtrail_cli.progress import showing_progress
from backtrail_cli.settings import Settings
from backtrail_cli.terminal import say_bad_records
from backtrail_reconstruction.budget import Budget
from backtrail_reconstruction.candidate import Reconstructor
from backtrail_reconstruction.jobs import ReconstructionJobs
from backtrail_reconstruction.probe import choose_drafting
from backtrail_reconstruction.wording import Wording
from backtrail_tools.toolbox import Toolbox
from backtrail_verification.jobs import VerificationJobs


async def run_batch(
    settings: Settings,
    inputs: Sequence[Path],
    domain_name: str,
    corpus: Path | None,
    limit: int | None,
    out: Path,
) -> Summary:
    """Whatever can be wrong with the command is checked before the model is loaded."""
    started = time.monotonic()
    domain = find_domain(domain_name)
    if corpus is None:
        raise InputError(f"the {domain.name} domain needs --corpus: the documents that the agent will search")
    digests = [(str(path), file_digest(path)) for path in inputs]
    items = intake.readable_inputs(domain, inputs, limit)
    prompts = wiring.load_prompts(settings, domain)
    wording = Wording.load(prompts)
    job = {
        "input": digest([str(path.resolve()) for path in inputs]),
        "domain": domain.name,
        "method": settings.method,
        "seed": str(settings.seed),
    }
    OutputFolder(out, job).check()
    index = wiring.open_index(settings, corpus)
    threshold = settings.verification.threshold
    threshold = domain.threshold if threshold is None else threshold

    async with wiring.open_model(settings) as transport:
        Budget.check(transport.info.context_tokens)
        folder = OutputFolder(out, job | {"model": transport.info.name})
        folder.check()
        options = intake.Options(
            domain=domain.name,
            method=settings.method,
            candidates=settings.candidates,
            seed=settings.seed,
            limit=limit,
            model=transport.info.identity,
            context_tokens=transport.info.context_tokens,
            corpus=index.version,
            inputs=digests,
            prompts=prompts.digest(),
            code=intake.code_digest(),
            reconstruction=settings.reconstruction,
            verification=settings.verification.model_copy(update={"threshold": threshold}),
        )
        with wiring.open_database(settings) as database, _sole_worker(settings.home, digest(options)):
            batch = Batch(database, digest(options))
            queue, journal = Queue(batch), StoredJournal(database, batch.id)
            intake.load(queue, options, items)
            bad_records = batch.bad_records()
            say_bad_records(bad_records, len(bad_records))
            await database.run(queue.resume)

            model = Model(transport, journal)
            async with showing_progress(queue, transport):
                drafting = await choose_drafting(model, prompts, settings.reconstruction)
                reconstructor = Reconstructor(
                    model, Toolbox(index), prompts, wording, settings.reconstruction, drafting
                )
                reconstruction = ReconstructionJobs(batch, domain, reconstructor)
                verification = VerificationJobs(batch, model, prompts, threshold, settings.verification.floors)
                handlers = {
                    Stage.ANCHOR: reconstruction.anchor,
                    Stage.RECONSTRUCT: reconstruction.reconstruct,
                    Stage.VERIFY: verification.verify,
                }
                # More jobs than calls, since a job also spends time in the tools and the store.
                await work_through(queue, handlers, lambda: transport.capacity.limit * 5 // 4 + 1)

            tally, usage = results.write_trajectories(batch, folder), journal.usage_by_purpose()
            summary = Summary(
                batch=batch.id,
                artifacts=tally.artifacts,
                kept=tally.statuses[Status.KEPT],
                rejected=tally.statuses[Status.REJECTED],
                failed=tally.statuses[Status.FAILED],
                reasons=dict(tally.reasons.most_common()),
                undated_evidence=tally.undated,
                bad_records=tuple(bad_records),
                skipped_documents=index.manifest.skipped,
                usage=sum(usage.values(), Usage()),
                usage_by_purpose=usage,
                spent=transport.spent,
                seconds=round(time.monotonic() - started, 1),
                drafting=drafting,
                options=options.model_dump(mode="json"),
            )
            results.write_summary(batch, summary, folder)
            return summary


@contextmanager
def _sole_worker(home: Path, batch_id: str) -> Iterator[None]:
    """The system frees this lock when its process dies, so a resumed run need not wait for leases to run out."""
    try:
        lock = FileLock(home / "locks" / batch_id).acquire(blocking=False)
    except Timeout:
        raise InputError("the same command is already running in another process") from None
    with lock:
        yield
