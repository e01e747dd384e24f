"""A job's folder: what was uploaded for it, by role, and its run."""

from dataclasses import dataclass
from pathlib import Path

from backtrail.formats.sources import Entry
from backtrail_trainer.folder import RunFolder

EXCLUDE, GROUPS, QUESTIONS, VALIDATION = "exclude", "groups", "questions", "validation"


@dataclass(frozen=True)
class JobFiles:
    home: Path
    id: str

    @property
    def path(self) -> Path:
        return self.home / "training" / self.id

    @property
    def run(self) -> RunFolder:
        return RunFolder(self.path / "run")

    def uploaded(self, role: str) -> list[list[Entry]]:
        folders = sorted((self.path / "inputs").glob(f"{role}-*"))
        named = ((file.name.removeprefix("_"), file) for folder in folders for file in folder.iterdir())
        return [[Entry(name, file, name)] for name, file in named]
