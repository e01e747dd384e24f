"""Letting work in: artifacts become pending trajectories and jobs, each job with its turn.

Jobs are taken in the order of their turns. A batch's turns count up from wherever the queue stood when it came, so
batches advance at the same pace, artifact for artifact, and a small one never waits for a large one to end.
"""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select

from backtrail.jobs.job import QUEUES, RECONSTRUCTION, Stage
from backtrail.records.artifact import Artifact, BadRecord
from backtrail.records.base import digest
from backtrail.records.options import Plan
from backtrail.records.trajectory import Provenance, Status, Trajectory
from backtrail.store.batch import Batch
from backtrail.store.tables import artifacts, bad_records, jobs
from backtrail.text.rows import Item, unless_repeated

EVERY_CANDIDATE = -1
_VERSION = version("backtrail")


def current_turn(connection: Connection) -> int:
    of_queue = jobs.c.queue == RECONSTRUCTION
    next_up = connection.scalar(select(func.min(jobs.c.turn)).where(jobs.c.state == "waiting", of_queue))
    latest = connection.scalar(select(func.max(jobs.c.turn)).where(jobs.c.state == "running", of_queue))
    return int((latest or 0) if next_up is None else next_up)


def add_jobs(connection: Connection, batch: Row[Any], stage: Stage, places: Iterable[tuple[int, int]]) -> None:
    """A `run` command has a queue of its own, since only it has the model and prompts that its batch is named for."""
    shared = {"batch_id": batch.id, "stage": stage.value, "state": "waiting", "failures": 0, "losses": 0}
    shared["queue"] = batch.id if batch.origin == "run" else QUEUES[stage]
    first = 0 if stage == Stage.READ else batch.first_turn
    if rows := [shared | {"position": at, "candidate": candidate, "turn": first + at} for at, candidate in places]:
        connection.execute(insert(jobs), rows)


def admit(connection: Connection, batch: Batch, row: Row[Any], items: Sequence[Item], namespace: str) -> None:
    """Store the next items of a batch whose `row` is locked. Ids are unique within a `namespace`."""
    plan = Plan.model_validate_json(row.plan)
    ids = [item[1].id for item in items if not isinstance(item, BadRecord)]
    taken = set(
        connection.scalars(select(artifacts.c.id).where(artifacts.c.id.in_(ids), artifacts.c.batch_id == batch.id))
    )
    libraries: dict[int, str] = {}
    good, bad, candidates = [], [], []
    for position, item in enumerate((unless_repeated(i, taken) for i in items), row.artifacts + row.bad_records):
        at = {"batch_id": batch.id, "position": position}
        if isinstance(item, BadRecord):
            bad.append(at | {"record": item.model_dump_json()})
            continue
        _, artifact = item
        if documents := artifact.documents:
            libraries[id(documents)] = libraries.get(id(documents)) or batch.add_library(connection, documents)
            artifact = artifact.model_copy(update={"documents": (), "library": libraries[id(documents)]})
        good.append(at | {"id": artifact.id, "record": artifact.model_dump_json()})
        candidates += [(position, _candidate(artifact, plan, n, namespace)) for n in range(plan.candidates)]
    if bad:
        connection.execute(insert(bad_records), bad)
    if good:
        connection.execute(insert(artifacts), good)
        batch.add_candidates(connection, candidates)
        add_jobs(connection, row, Stage.ANCHOR, ((at, EVERY_CANDIDATE) for at in dict(candidates)))
    batch.change(connection, {"artifacts": len(good), "bad_records": len(bad), "pending": len(candidates)})


def _candidate(artifact: Artifact, plan: Plan, number: int, namespace: str) -> Trajectory:
    return Trajectory(
        id=digest(namespace, artifact.id, artifact.source, plan.method, plan.seed, number)[:16],
        artifact_id=artifact.id,
        domain=artifact.domain,
        status=Status.PENDING,
        provenance=Provenance(
            version=_VERSION,
            method=plan.method,
            seed=plan.seed,
            candidate=number,
            corpus=artifact.library or plan.corpus,
        ),
    )
