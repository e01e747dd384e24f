"""Memory and latency with a very large batch, on each database. The model is scripted.

python -m benchmarks.large_batch ARTIFACTS CORPUS [COUNT] [sqlite|postgres]

The batch is sent as one JSON body. Requests are timed while workers read it and work on it. To have a finished batch
of this size, it is then cancelled, and its pending rows are filled with one of its own kept trajectories.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median, quantiles

import httpx
import psutil
from sqlalchemy import update

from backtrail.client.gateway import Gateway
from backtrail.store.database import Database
from backtrail.store.tables import trajectories
from tests.support.cluster import SERVICES, cluster, database_url
from tests.support.command import Command
from tests.support.faults import copies
from tests.support.pipeline import read_jsonl
from tests.support.slots import slot_model


def body(rows: list[dict], count: int) -> Iterator[bytes]:
    yield b'{"domain": "scientific", "corpus": "corpus", "options": {"candidates": 1}, "artifacts": ['
    for number, row in enumerate(copies(rows, count)):
        yield (b"," if number else b"") + json.dumps(row).encode()
    yield b"]}"


def milliseconds(http: httpx.Client, path: str) -> dict[str, float]:
    times = []
    for _ in range(100):
        started = time.monotonic()
        http.get(path).raise_for_status()
        times.append(1000 * (time.monotonic() - started))
        time.sleep(0.03)
    return {"p50": round(median(times), 1), "p95": round(quantiles(times, n=20)[-1], 1)}


def peaks() -> dict[str, int]:
    found = {}
    for process in psutil.Process().children(recursive=True):
        words = process.cmdline()
        if "backtrail" in "".join(words[1:2]) or "spawn_main" in "".join(words):
            name = "reader" if "spawn_main" in "".join(words) else " ".join(words[2:4]).partition(" --")[0]
            peak = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10
            found[name] = max(peak, found.get(name, 0))
    return found


def measure(url: str, key: str, store: str, rows: list[dict], corpus: Path, count: int) -> None:
    def report(name: str, value: object) -> None:
        print(json.dumps({name: value}), flush=True)

    with Gateway(url, key) as gateway, httpx.Client(base_url=url, auth=("", key), timeout=3600) as http:
        gateway.add_corpus("corpus", files=[corpus])
        started = time.monotonic()
        reply = http.post("/v1/batches", content=body(rows, count), headers={"Content-Type": "application/json"})
        batch = reply.raise_for_status().json()["id"]
        report("seconds to accept", round(time.monotonic() - started, 1))
        paths = {"status": f"/v1/batches/{batch}", "page": f"/v1/batches/{batch}/trajectories"}
        time.sleep(30)
        report("ms, at work", {name: milliseconds(http, path) for name, path in paths.items()})
        small = time.monotonic()
        gateway.wait(gateway.submit("scientific", rows[:3], corpus="corpus", options={"seed": 1}).id)
        report("seconds for a batch of 3 beside it", round(time.monotonic() - small, 1))
        while gateway.status(batch).unread:
            time.sleep(1)
        report("seconds until all is read", round(time.monotonic() - started))
        report("counts", gateway.cancel(batch).counts.model_dump())

        kept = next(gateway.trajectories(batch, status="kept")).model_dump_json(exclude={"batch_id"})
        with closing(Database(store)) as database:
            for first in range(0, count, 1000):
                some = trajectories.c.status == "pending", trajectories.c.position.between(first, first + 999)
                filling = update(trajectories).where(trajectories.c.batch_id == batch, *some)
                database.write_now(lambda c, filling=filling: c.execute(filling.values(status="kept", record=kept)))

        started, listed, cursor = time.monotonic(), 0, ""
        while cursor is not None:
            paths["last page"] = f"{paths['page']}?status=kept&cursor={cursor}"
            page = http.get(paths["page"], params={"limit": 200, "cursor": cursor}).json()
            listed, cursor = listed + len(page["items"]), page["next_cursor"]
        report("listed", {"rows": listed, "seconds": round(time.monotonic() - started)})
        paths["by artifact"] = f"/v1/trajectories?artifact_id=copy-{count - 1}"
        paths["rare reason"] = f"{paths['page']}?reason=no_task"
        paths["rare score"] = f"{paths['page']}?min_score=0.999"
        report("ms, finished", {name: milliseconds(http, path) for name, path in paths.items()})
        for form in ("trajectories", "sft"):
            started, lines, size = time.monotonic(), 0, 0
            for chunk in gateway.export(batch, form):
                lines, size = lines + chunk.count(b"\n"), size + len(chunk)
            report(f"export of {form}", {"rows": lines, "mb": size >> 20, "seconds": round(time.monotonic() - started)})
        report("peak mb", peaks())


def main(artifacts: Path, corpus: Path, count: int, kinds: list[str]) -> None:
    for kind in kinds or ("sqlite", "postgres"):
        with ExitStack() as stack:
            model = stack.enter_context(slot_model(slots=16))
            if kind == "sqlite":
                command = Command(Path(stack.enter_context(tempfile.TemporaryDirectory())), model.url)
                url, _ = stack.enter_context(command.serving("serve", "--base-url", model.url))
                served = url, "none", f"sqlite:///{command.folder}/home/backtrail.db"
            else:
                running = stack.enter_context(cluster(model.url, only=SERVICES - {"teacher"}))
                served = running.url("gateway"), running.secret("api_key"), database_url(running)
            print(kind)
            measure(*served, read_jsonl(artifacts), corpus, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int([*sys.argv, 100_000][3]), sys.argv[4:])
