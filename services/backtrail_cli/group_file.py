"""A file of rollout groups: one on each line, a whole request as the route takes it, or a trainer's log."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasChoices, Field, ValidationError

from backtrail.agent.rollouts import read_rollout
from backtrail.errors import InputError, first_cause
from backtrail.records.artifact import BadRecord
from backtrail.records.teacher import MAX_ROLLOUTS, Group, Rollout, Terms
from backtrail.scoring.answers import Spans, is_yes_no
from backtrail.text.rows import Row, read_rows
from backtrail_cli.terminal import SHOWN_BAD_RECORDS, say
from backtrail_teacher.calibration import Case
from backtrail_teacher.intake import read_groups

_GROUPS_AT_ONCE = 256


class _GroupRow(Row):
    """A group, a whole request's worth of them, or one rollout of a trainer's log."""

    id: str | None = None
    question: str | None = None
    references: object = Field(None, validation_alias=AliasChoices("references", "golden_answers", "answer"))
    rollouts: object = None
    labels: list[str] | None = None
    supporting: list[str] | None = Field(None, validation_alias=AliasChoices("supporting", "supporting_titles"))

    groups: list["_GroupRow"] | None = None
    trust_text: bool = False
    corpus: str | None = None

    log_text: str | None = Field(None, validation_alias=AliasChoices("solution_str", "gen_text_store"))
    prompt: object = None
    completion: object = None

    def logged_rollout(self) -> Rollout | None:
        if self.rollouts is None and self.log_text is not None:
            return Rollout(text=self.log_text)
        if self.rollouts is None and isinstance(self.prompt, list) and isinstance(self.completion, list):
            return Rollout(messages=[*self.prompt, *self.completion])
        return None


@dataclass(frozen=True)
class Entry:
    group: Group
    terms: Terms
    labels: list[str] | None
    supporting: list[str] | None
    logged: bool

    def continues(self, earlier: "Entry") -> bool:
        """Whether this is one more rollout of a log for the question before it."""
        ours, theirs = self.group, earlier.group
        same = (ours.question, ours.references) == (theirs.question, theirs.references)
        return self.logged and earlier.logged and same and len(theirs.rollouts) < MAX_ROLLOUTS


def _entry(row: _GroupRow, name: str, terms: Terms) -> Entry:
    logged = row.logged_rollout()
    asked = next((m.content for m in (logged.messages if logged else None) or () if m.role == "user"), None)
    fields = {"id": row.id or name, "question": row.question or asked, "references": row.references}
    fields["rollouts"] = [logged] if logged else row.rollouts
    group = Group.model_validate({key: value for key, value in fields.items() if value is not None})
    # Refused here, a group of flat text fails alone and not with those that are scored beside it.
    read_groups([group], terms)
    labels = None if logged or row.labels is None else [label.strip().upper() for label in row.labels]
    if labels is not None and (len(labels) != len(group.rollouts) or not set(labels) <= {"S", "I", "A"}):
        raise InputError("labels must give S, I or A for each rollout")
    return Entry(group, terms, labels, row.supporting, logged is not None)


def _entries(path: Path, given: Terms) -> Iterator[Entry | BadRecord]:
    for item in read_rows(path, _GroupRow):
        if isinstance(item, BadRecord):
            yield item
            continue
        place, outer = item
        terms = Terms(corpus=given.corpus or outer.corpus, trust_text=given.trust_text or outer.trust_text)
        for number, row in enumerate(outer.groups or [outer], 1):
            try:
                yield _entry(row, f"{place.line}.{number}" if outer.groups else str(place.line), terms)
            except ValidationError as error:
                yield place.bad(first_cause(error))
            except InputError as error:
                yield place.bad(str(error))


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
                if self.bad <= SHOWN_BAD_RECORDS:
                    say(f"skipped {entry}")
                continue
            if run and entry.continues(run[-1]):
                run[-1].group.rollouts.extend(entry.group.rollouts)
                continue
            if run and (len(run) == _GROUPS_AT_ONCE or entry.terms != run[0].terms):
                yield run
                run = []
            run.append(entry)
        if self.bad > SHOWN_BAD_RECORDS:
            say(f"skipped {self.bad - SHOWN_BAD_RECORDS} more records")
        if not run:
            raise InputError(f"{self._path} holds no group that can be scored")
        yield run


def calibration_cases(entry: Entry) -> Iterator[Case]:
    """Without labels, evidence counts as sufficient if a reference occurs in it."""
    group, labels = entry.group, entry.labels
    for at, rollout in enumerate(group.rollouts):
        found = tuple(sorted(set(map(str, read_rollout(rollout, group.question).passages()))))
        if found and labels:
            yield Case(group.question, found, labels[at] == "I")
        elif found and not is_yes_no(group.references):
            yield Case(group.question, found, not any(map(Spans(found).holds, group.references)))
