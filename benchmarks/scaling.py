"""Our own CPU time and memory as the input grows. The model is scripted and instant, so it is not measured.

python -m benchmarks.scaling ARTIFACTS CORPUS
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from tests.support.command import BACKTRAIL, Command
from tests.support.pipeline import read_jsonl, write_jsonl
from tests.support.server import ModelServer


def measured(command: Command, arguments: list[str]) -> dict[str, float]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([BACKTRAIL, *arguments], env=command.environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"backtrail {arguments[0]} failed")
    return {"cpu_s": round(usage.ru_utime + usage.ru_stime, 1), "peak_mb": usage.ru_maxrss // 1024}


def main(artifacts: Path, corpus: Path) -> None:
    for count in (30, 300):
        with tempfile.TemporaryDirectory() as name, closing(ModelServer()) as server:
            command = Command(Path(name), server.url)
            rows = [row | {"id": n} for n, row in enumerate(islice(cycle(read_jsonl(artifacts)), count))]
            copies = write_jsonl(command.folder / "artifacts.jsonl", rows)
            inspect = ["inspect", str(copies), "--domain", "scientific", "--corpus", str(corpus), "--json"]
            run = command.run_arguments("--candidates", 1, artifacts=copies, corpus=corpus)
            result = {"inspect": measured(command, inspect), "run": measured(command, run)}
            summary = command.summary()
            result["finished run again"] = measured(command, run)
            print(json.dumps({"artifacts": count, "calls": summary["usage"]["calls"], **result}))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:3]))
