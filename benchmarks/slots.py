"""How busy an untuned Backtrail keeps a model's slots. The model is scripted: 64 slots, log-normal latency.

python -m benchmarks.slots ARTIFACTS CORPUS [COUNT] [WAY...]

Busy time is counted from the first call to the last reply, so the start and the tail count against it.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

from backtrail.client.gateway import Gateway
from tests.support.cluster import SERVICES, cluster, gateway_of
from tests.support.command import Command
from tests.support.faults import copies
from tests.support.pipeline import read_jsonl, write_jsonl
from tests.support.slots import slot_model

CASES = {
    "clean": {"slots": 64},
    "faults": {"slots": 64, "errors": 0.05, "bad_json": 0.05},
    "roomy": {"slots": 4096, "median_seconds": 2.0},
}


def through(gateway: Gateway, artifacts: Path, corpus: Path) -> None:
    with gateway:
        gateway.add_corpus("corpus", files=[corpus])
        status = gateway.wait(gateway.submit("scientific", files=[artifacts], corpus="corpus").id)
    assert not status.counts.failed


def by_run(command: Command, artifacts: Path, corpus: Path) -> None:
    assert command(*command.run_arguments(artifacts=artifacts, corpus=corpus), timeout=3600).returncode == 0


def by_serve(command: Command, artifacts: Path, corpus: Path) -> None:
    with command.serving("serve", "--base-url", command.url) as (url, _):
        through(Gateway(url), artifacts, corpus)


def by_cluster(command: Command, artifacts: Path, corpus: Path) -> None:
    # Without the teacher, whose calibration would start the clock before the batch exists.
    with cluster(command.url, only=SERVICES - {"teacher"}) as running:
        through(gateway_of(running), artifacts, corpus)


WAYS = {"run": by_run, "serve": by_serve, "cluster": by_cluster}


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(artifacts: Path, corpus: Path, count: int, chosen: list[str]) -> None:
    for way in [name for name in WAYS if name in chosen] or WAYS:
        for case in [name for name in CASES if name in chosen] or CASES:
            with tempfile.TemporaryDirectory() as name, slot_model(**CASES[case]) as model:
                copied, before = write_jsonl(Path(name, "a.jsonl"), copies(read_jsonl(artifacts), count)), cpu_seconds()
                WAYS[way](Command(Path(name), model.url), copied, corpus)
                seen, cpu = model.control(), cpu_seconds() - before
            seconds = seen["last"] - seen["first"]
            result = {"way": way, "case": case, "calls": seen["calls"], "seconds": round(seconds, 1)}
            result["busy"] = round(seen["busy_seconds"] / seconds / CASES[case]["slots"], 3)
            result |= {"most in flight": seen["most_in_flight"], "cpu_ms_a_call": round(1000 * cpu / seen["calls"], 2)}
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int([*sys.argv, 300][3]), sys.argv[4:])
