"""A file of rollout groups: one on each line, or a whole request as the route takes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from backtrail.agent.passages import passages
from backtrail.agent.rollouts import read_rollout
from backtrail.errors import InputError, first_cause
from backtrail.records.artifact import BadRecord
from backtrail.records.teacher import Group, Terms
from backtrail.scoring.answers import Spans, is_yes_no
from backtrail.text.rows import Row, read_rows
from backtrail_cli.terminal import say
from backtrail_teacher.calibration import Case
from backtrail_teacher.intake import read_groups

_GROUPS_AT_ONCE = 256


class _GroupRow(Row):
    """A group, or a whole request's worth. `labels` are for calibration."""

    id: str | None = None
    question: str | None = None
    references: object = None
    golden_answers: object = None
    rollouts: object = None
    labels: list[str] | None = None
    groups: list["_GroupRow"] | None = None
    trust_text: bool = False
    corpus: str | None = None


@dataclass(frozen=True)
class Entry:
    group: Group
    terms: Terms
    labels: list[str] | None


def _entries(path: Path, given: Terms) -> Iterator[Entry | BadRecord]:
    for item in read_rows(path, _GroupRow):
        if isinstance(item, BadRecord):
            yield item
            continue
        place, outer = item
        terms = Terms(corpus=given.corpus or outer.corpus, trust_text=given.trust_text or outer.trust_text)
        for number, row in enumerate(outer.groups or [outer]):
            name = row.id or (f"{place.line}.{number + 1}" if outer.groups else str(place.line))
            fields = {"id": name, "question": row.question, "rollouts": row.rollouts}
            fields["references"] = row.golden_answers if row.references is None else row.references
            try:
                group = Group.model_validate({key: value for key, value in fields.items() if value is not None})
                read_groups([group], terms)
            except ValidationError as error:
                yield place.bad(first_cause(error))
            except InputError as error:
                yield place.bad(str(error))
            else:
                yield Entry(group, terms, row.labels)


class GroupFile:
    """A file's good groups in runs that can be scored together. Bad ones are reported and counted."""

    def __init__(self, path: Path, terms: Terms) -> None:
        self.bad = 0
        self._path = path
        self._terms = terms

    def runs(self) -> Iterator[list[Entry]]:
        run: list[Entry] = []
        for entry in _entries(self._path, self._terms):
            if isinstance(entry, BadRecord):
                self.bad += 1
                say(f"skipped {entry}")
                continue
            if run and (len(run) == _GROUPS_AT_ONCE or entry.terms != run[0].terms):
                yield run
                run = []
            run.append(entry)
        if not run:
            raise InputError(f"{self._path} holds no group that can be scored")
        yield run


def calibration_cases(entry: Entry) -> Iterator[Case]:
    """Without labels, evidence counts as sufficient if a reference occurs in it."""
    group, labels = entry.group, entry.labels
    if labels is not None and (len(labels) != len(group.rollouts) or not set(labels) <= {"S", "I", "A"}):
        raise InputError(f"group {group.id}: labels must give S, I or A for each rollout")
    for at, rollout in enumerate(group.rollouts):
        episode = read_rollout(rollout, group.question)
        found = tuple(sorted({str(passage) for text in episode.observations for passage in passages(text)}))
        if found and labels:
            yield Case(group.question, found, labels[at] == "I")
        elif found and not is_yes_no(group.references):
            yield Case(group.question, found, not any(map(Spans(found).holds, group.references)))
