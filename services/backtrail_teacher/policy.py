"""A policy: the teacher's prompts, workflow, parser and threshold, frozen and named by their hash."""

import secrets
import tomllib
from pathlib import Path
from typing import Self

from jinja2 import Environment, TemplateError, meta
from pydantic import Field, ValidationError, model_validator

from backtrail.errors import InputError, first_cause
from backtrail.llm.prompts import Prompts
from backtrail.records.base import Record, digest
from backtrail.records.teacher import TeacherStatus

SHIPPED = Path(__file__).with_name("policies")
_VARIABLES = {
    "evidence": {"question", "passages"},
    "rationale": {"question"},
    "status": {"question", "rationale"},
    "answer": {"question", "rationale"},
    "align": {"question", "answer", "references"},
}


class PolicyPrompts(Record):
    """Jinja templates. Each call is `evidence` followed by one of the others, so all share that prefix."""

    evidence: str
    rationale: str | None = None
    """Without it, the status is the first thing that the model writes."""
    status: str
    answer: str
    align: str | None = None
    """Stage B. Without it, the teacher has one stage."""

    @model_validator(mode="after")
    def _stage_a_is_blind(self) -> Self:
        for name, source in self.model_dump(exclude_none=True).items():
            try:
                used = meta.find_undeclared_variables(Environment().parse(source))
            except TemplateError as error:
                raise ValueError(f"{name}: {error.message}") from error
            if unknown := used - _VARIABLES[name]:
                raise ValueError(f"the {name} prompt is not given {min(unknown)!r}")
        return self


class Calibration(Record):
    model: str
    """The identity of the model that the threshold is for."""
    source: str
    cases: int
    model_auc: float
    auc: float
    """With the policy's word weight."""
    balanced_accuracy: float


class Policy(Record):
    format: int = Field(1, ge=1, le=1)
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    prompts: PolicyPrompts
    labels: dict[TeacherStatus, str] = Field(min_length=3)
    """The word, in lower case, with which the model gives each status."""
    threshold: float = Field(0.5, gt=0, le=1)
    """The status is I when the probability of I reaches this."""
    word_weight: float = Field(0.0, ge=0, lt=1)
    """How much of that probability is the share of the question's words that the evidence lacks."""
    max_evidence_tokens: int = Field(12_000, ge=200)
    rationale_tokens: int = Field(80, ge=1, le=1000)
    answer_tokens: int = Field(24, ge=1, le=200)
    calibration: Calibration | None = None

    @property
    def id(self) -> str:
        # Fields left at their defaults are not hashed, so adding one in a later release renames no policy.
        return f"{self.name}@{digest(self.model_dump(exclude_defaults=True))[:12]}"

    def templates(self) -> Prompts:
        return Prompts({f"{name}.j2": text for name, text in self.prompts.model_dump(exclude_none=True).items()})


class Policies:
    """The shipped policies, and a folder of frozen ones whose file names hold their hashes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def all(self) -> list[Policy]:
        return [_read(path) for path in (*sorted(SHIPPED.glob("*.toml")), *self._frozen("*"))]

    def find(self, name: str) -> Policy:
        """By `name@hash`, by a shipped policy's name, or by the path of a TOML or JSON file."""
        known = {path.stem: path for path in (*SHIPPED.glob("*.toml"), *self._frozen("*"))}
        if name in known or Path(name).is_file():
            return _read(known.get(name, Path(name)))
        raise InputError(f"no policy {name!r}; give a file, or one of: {', '.join(sorted(known))}")

    def calibrated(self, base: Policy, model: str) -> Policy | None:
        """The latest policy that is `base` with a threshold for this model."""
        for policy in map(_read, reversed(self._frozen(base.name))):
            original = policy.model_copy(update=base.model_dump(include={"threshold", "word_weight", "calibration"}))
            if policy.calibration and policy.calibration.model == model and original == base:
                return policy
        return None

    def freeze(self, policy: Policy) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        staged = self._folder / f".{secrets.token_hex(8)}"
        staged.write_text(policy.model_dump_json(indent=2), encoding="utf-8")
        return staged.replace(self._folder / f"{policy.id}.json")

    def _frozen(self, name: str) -> list[Path]:
        return sorted(self._folder.glob(f"{name}@*.json"), key=lambda path: path.stat().st_mtime_ns)


def _read(path: Path) -> Policy:
    try:
        text = path.read_text(encoding="utf-8-sig")
        policy = (
            Policy.model_validate_json(text) if path.suffix == ".json" else Policy.model_validate(tomllib.loads(text))
        )
    except ValueError as error:
        raise InputError(f"{path}: {first_cause(error) if isinstance(error, ValidationError) else error}") from error
    if "@" in path.stem and path.stem != policy.id:
        raise InputError(f"{path} no longer matches its hash; restore it or delete it")
    return policy
