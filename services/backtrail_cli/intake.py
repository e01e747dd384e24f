"""Turning a command's inputs into a batch. The same inputs, options, prompts and code give the same batch."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path

from backtrail.domains.domain import Domain, read_artifacts
from backtrail.errors import InputError
from backtrail.jobs.job import Stage
from backtrail.jobs.queue import Queue
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.records.base import Record, digest
from backtrail.records.trajectory import Method, Provenance, Status, Trajectory
from backtrail.text.rows import file_digest
from backtrail_reconstruction.settings import ReconstructionSettings
from backtrail_verification.settings import VerificationSettings

_CHUNK = 100
_PIPELINE_PACKAGES = ("backtrail", "backtrail_reconstruction", "backtrail_tools", "backtrail_verification")


class Options(Record):
    """All that decides a batch's results. It holds no secret."""

    domain: str
    method: Method
    candidates: int
    seed: int
    limit: int | None
    model: str
    context_tokens: int
    corpus: str
    inputs: list[tuple[str, str]]
    """Each input's path, and the digest of its content."""
    prompts: str
    code: str
    reconstruction: ReconstructionSettings
    verification: VerificationSettings


def code_digest() -> str:
    """So that results are never taken over from other code. The journal makes working them out again cheap."""
    folders = (Path(folder) for name in _PIPELINE_PACKAGES for folder in sys.modules[name].__path__)
    return digest([file_digest(file) for folder in folders for file in sorted(folder.rglob("*.py"))])


def readable_inputs(domain: Domain, paths: Sequence[Path], limit: int | None) -> Iterator[Artifact | BadRecord]:
    """Refuses at once inputs that hold no artifact at all."""
    items = read_artifacts(domain, paths, limit)
    head: list[Artifact | BadRecord] = []
    for item in items:
        head.append(item)
        if isinstance(item, Artifact):
            return chain(head, items)
    raise InputError(f"no readable artifact: {head[0] if head else f'{paths[0]} is empty'}")


def load(queue: Queue, options: Options, items: Iterable[Artifact | BadRecord]) -> None:
    """Store the inputs and their first jobs. Safe to run again after a crash."""
    batch, numbered = queue.batch, enumerate(items)
    with batch.database.transaction() as connection:
        if batch.create(connection, options.model_dump(mode="json")):
            return
    provenance = Provenance(
        version=version("backtrail"),
        method=options.method,
        seed=options.seed,
        candidate=0,
        model=options.model,
        corpus=options.corpus,
    )
    while chunk := list(islice(numbered, _CHUNK)):
        with batch.database.transaction() as connection:
            for position, item in chunk:
                batch.add(connection, position, item)
                if isinstance(item, Artifact):
                    candidates = [_candidate(item, provenance, n) for n in range(options.candidates)]
                    batch.add_candidates(connection, position, candidates)
                    queue.add(connection, position, Stage.ANCHOR)
    with batch.database.transaction() as connection:
        batch.mark_loaded(connection)


def _candidate(artifact: Artifact, provenance: Provenance, number: int) -> Trajectory:
    return Trajectory(
        id=digest(artifact.id, artifact.source, provenance.method, provenance.model, provenance.seed, number)[:16],
        artifact_id=artifact.id,
        domain=artifact.domain,
        status=Status.PENDING,
        provenance=provenance.model_copy(update={"candidate": number}),
    )
