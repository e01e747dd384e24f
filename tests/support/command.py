"""The installed `backtrail` command, run as a user runs it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from deploy.compose import free_port
from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl

BACKTRAIL = str(Path(sys.executable).with_name("backtrail"))


def until(condition, seconds=120):
    """The time limit only keeps a broken test from hanging."""
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.1)
    return found


def is_healthy(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


class Command:
    def __init__(self, folder, url):
        self.folder = folder
        self.out = folder / "out"
        self.url = url
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("BACKTRAIL_")}
        self.environment["BACKTRAIL_HOME"] = str(folder / "home")

    def __call__(self, *arguments, timeout=300, **variables):
        return subprocess.run(
            [BACKTRAIL, *map(str, arguments)],
            env=self.environment | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    @contextmanager
    def serving(self, *arguments, port=None, **variables):
        """A service as a process. Yields its URL once it is healthy, and the process, whose `log` is a file."""
        url = f"http://127.0.0.1:{(port := port or free_port())}"
        with (self.folder / f"{port}.log").open("ab") as log:
            line = [BACKTRAIL, *map(str, arguments), "--port", str(port)]
            process = subprocess.Popen(line, env=self.environment | variables, cwd=self.folder, stderr=log)
        process.log = Path(log.name)
        try:
            until(lambda: process.poll() is not None or is_healthy(url), 300)
            assert process.poll() is None, process.log.read_text()
            yield url, process
        finally:
            process.terminate()
            process.wait()

    def run_arguments(self, *more, artifacts=ARTIFACTS, corpus=CORPUS):
        job = ["run", artifacts, "--domain", "scientific", "--corpus", corpus, "--out", self.out]
        return [*map(str, job), *(["--base-url", self.url] if self.url else []), *map(str, more)]

    def run(self, *more, artifacts=ARTIFACTS, corpus=CORPUS, **variables):
        return self(*self.run_arguments(*more, artifacts=artifacts, corpus=corpus), **variables)

    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    def trajectories(self):
        return read_jsonl(self.out / "trajectories.jsonl")
