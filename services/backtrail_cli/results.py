"""The four files of a run, streamed from the store."""

from collections import Counter
from collections.abc import Iterator

import orjson

from backtrail.agent.samples import training_sample
from backtrail.records.summary import Summary
from backtrail.records.trajectory import Status, Trajectory
from backtrail.report.page import render_report
from backtrail.store.batch import Batch
from backtrail_cli.folder import OutputFolder


class Tally:
    """What the summary counts, gathered while the trajectories are written."""

    def __init__(self) -> None:
        self.artifacts = self.undated = 0
        self.statuses: Counter[Status] = Counter()
        self.reasons: Counter[str] = Counter()

    def through(self, batch: Batch) -> Iterator[Trajectory]:
        for _, candidates in batch.results():
            self.artifacts += 1
            for trajectory in candidates:
                self.statuses[trajectory.status] += 1
                self.reasons.update(reason.partition(":")[0] for reason in trajectory.reasons)
                self.undated += trajectory.undated
                yield trajectory


def write_trajectories(batch: Batch, folder: OutputFolder) -> Tally:
    tally = Tally()
    folder.write("trajectories.jsonl", (_line(t.model_dump(mode="json")) for t in tally.through(batch)))
    kept = (t for _, candidates in batch.results() for t in candidates if t.status == Status.KEPT)
    folder.write("sft.jsonl", (_line(training_sample(trajectory)) for trajectory in kept))
    return tally


def write_summary(batch: Batch, summary: Summary, folder: OutputFolder) -> None:
    folder.write("report.html", (chunk.encode() for chunk in render_report(summary, batch.results())))
    folder.write("summary.json", [summary.model_dump_json(indent=2).encode(), b"\n"])


def _line(record: object) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
