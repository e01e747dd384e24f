"""A run's folder: its plan, checkpoints, curves, log and final model."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from backtrail.errors import InputError
from backtrail.records.training import Checkpoint, Run

RECORD = "backtrail.json"
"""Written last, so a checkpoint that has it is whole."""
_FREE_TO_CHANGE = {"launch", "data_folder", "recipe", "save_steps", "keep_checkpoints", "micro_batch"}


def read_record(folder: Path) -> Checkpoint | None:
    try:
        return Checkpoint.model_validate_json((folder / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise InputError(f"{folder / RECORD} is damaged, or was written by a newer Backtrail") from error


def seal(folder: Path, record: Checkpoint) -> None:
    """Once every file is on the disk."""
    (staged := folder / f".{RECORD}").write_text(record.model_dump_json(indent=2), encoding="utf-8")
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
    staged.replace(folder / RECORD)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def plan(self) -> Path:
        return self.path / "run.json"

    @property
    def tasks(self) -> Path:
        return self.path / "tasks"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def log(self) -> Path:
        return self.path / "train.log"

    @property
    def curves(self) -> Path:
        return self.path / "curves.jsonl"

    def check(self, run: Run) -> None:
        """Refuse a folder that holds anything but this run, or a run that has nothing to lose."""
        if self.path.exists() and not self.plan.exists() and any(self.path.glob("[!.]*")):
            raise InputError(f"{self.path} holds other files; choose another --out")
        if latest := self.latest():
            before, now = (dict(one) | dict(one.recipe) for one in (latest[1].run, run))
            if changed := [key for key in now if key not in _FREE_TO_CHANGE and before.get(key) != now[key]]:
                raise InputError(f"{self.path} holds a run with another {changed[0]}; choose another --out")

    def begin(self, run: Run) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        (staged := self.path / f".plan-{os.getpid()}").write_text(run.model_dump_json(indent=2), encoding="utf-8")
        staged.replace(self.plan)

    def latest(self) -> tuple[Path, Checkpoint] | None:
        """The final model, or else the last whole checkpoint."""
        found = ((folder, read_record(folder)) for folder in (self.model, *reversed(self._checkpoints())))
        return next(((folder, record) for folder, record in found if record), None)

    def tidy(self, keep: int) -> None:
        """Remove what was left half written, and all but the last checkpoints."""
        whole = [folder for folder in self._checkpoints() if (folder / RECORD).exists()]
        for folder in (*self._checkpoints(), self.model):
            if folder not in whole[-keep:] and not (folder == self.model and (folder / RECORD).exists()):
                (folder / RECORD).unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)

    def add_points(self, points: Iterable[Mapping[str, Any]], anew: bool = False) -> None:
        with self.curves.open("wb" if anew else "ab") as file:
            file.writelines(orjson.dumps(point, option=orjson.OPT_APPEND_NEWLINE) for point in points)

    def points(self) -> Iterator[dict[str, Any]]:
        """A line that is still being written is left out."""
        if self.curves.exists():
            with self.curves.open("rb") as file:
                yield from (orjson.loads(line) for line in file if line.endswith(b"\n"))

    def last_point(self) -> dict[str, Any]:
        if not self.curves.exists():
            return {}
        with self.curves.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2**15))
            lines = file.read().split(b"\n")[:-1]
        return orjson.loads(lines[-1]) if lines else {}

    def _checkpoints(self) -> list[Path]:
        found = (path for path in self.path.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name))
        return sorted(found, key=lambda path: int(path.name.rpartition("-")[2]))
