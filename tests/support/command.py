"""The installed `backtrail` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.pipeline import ARTIFACTS, CORPUS, read_jsonl

BACKTRAIL = str(Path(sys.executable).with_name("backtrail"))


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

    def run_arguments(self, *more, artifacts=ARTIFACTS, corpus=CORPUS):
        job = ["run", artifacts, "--domain", "scientific", "--corpus", corpus, "--out", self.out]
        return [*map(str, job), *(["--base-url", self.url] if self.url else []), *map(str, more)]

    def run(self, *more, artifacts=ARTIFACTS, corpus=CORPUS, **variables):
        return self(*self.run_arguments(*more, artifacts=artifacts, corpus=corpus), **variables)

    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    def trajectories(self):
        return read_jsonl(self.out / "trajectories.jsonl")
