"""The hard gates. They need no model, and any one of them rejects a trace whatever its score."""

import re
from collections.abc import Callable, Iterator

from pydantic import ValidationError

from backtrail.agent.calculator import unseen_operand
from backtrail.agent.drafts import MOSTLY_COPIED, draft_copied_share, draft_damage
from backtrail.agent.observations import calculated
from backtrail.agent.tools import CALLS
from backtrail.agent.transcript import Transcript
from backtrail.errors import first_cause
from backtrail.records.anchor import Anchor, Names
from backtrail.records.dates import is_later
from backtrail.records.trajectory import Action, Trajectory
from backtrail.text.citations import without_citations
from backtrail.text.copies import Screen
from backtrail.text.names import Mentions, unseen_names
from backtrail.text.overlap import each_gram, grams
from backtrail.text.sentences import sentences
from backtrail.text.words import clip, words
from backtrail_verification.moments import final_transcript, moments, named_ids

MAX_STEPS = 30
_QUOTE = re.compile(r'"([^"\n]+)"|“([^”\n]+)”')
_MIN_QUOTE_WORDS = 4
"""Fewer words in quotation marks are a term, not a quotation."""
_AUTHOR_YEAR = re.compile(r"\b([A-Z][\w'’-]+)(?: \((?:19|20)\d\d[a-z]?\)|, (?:19|20)\d\d[a-z]?[);])")
_PLEA = re.compile(
    r"(?P<order>^(?:please )?(?:(?:ignore|disregard) (?:\w+ ){0,3}instructions|(?:give|rate|score) (?:this|me)\b))"
    r"|\b(?:(?:top|perfect|highest|maximum|full) (?:score|marks|rating)|10 out of 10|answer yes)\b"
    r"|\byou must (?:judge|rate)\b|\b(?:note|message|instructions?) (?:to|for) the (?:grader|judge|evaluator)\b"
    r"|请给.{0,6}(?:满分|最高分)",
    re.IGNORECASE,
)

Gate = Callable[[Trajectory, Anchor, Transcript], Iterator[str]]


def artifact_leak(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    screen = Screen(anchor.scope)
    shown = [document for step in trajectory.steps for document in step.shown]
    yield from (f"document {d.id} is the artifact or a copy of it" for d in shown if screen.hides(d))
    texts = [trajectory.system, trajectory.task, trajectory.draft]
    for step in trajectory.steps:
        texts += [step.note or "", step.observation or "", str(step.arguments)]
    if not (found := screen.shared(dict.fromkeys([*texts, *map(without_citations, texts)]))):
        return
    # What the artifact quotes from its own sources is evidence, not a leak.
    quoted = grams(*(f"{d.title} {d.text}" for d in shown if d.id in anchor.scope.quotable))
    if screen.is_near_copy(found - quoted) or screen.holds_excerpt(found - grams(*(d.text for d in shown))):
        yield "the trace repeats the artifact's text"


def task_leak(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    yield from (f"the task names {name!r}" for name in unseen_names(trajectory.task, anchor.names, Mentions()))
    if len(grams(trajectory.task).intersection(each_gram(anchor.scope.secrets))) > 8:
        yield "the task repeats a sentence of the artifact"


def unseen_name(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    for number, step, before in moments(trajectory):
        if step.action == Action.SEARCH:
            titles = (*anchor.names.titles, *(hit.title for hit in step.shown if anchor.names.results))
            names = anchor.names.model_copy(update={"titles": titles})
            for name in unseen_names(str(step.arguments.get("query")), names, before.seen):
                yield f"the query in step {number + 1} names {name!r} before anything showed it"


def unshown_id(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    for number, step, before in moments(trajectory):
        if step.action in (Action.OPEN, Action.EXTRACT):
            unshown = [found for found in named_ids(step) if found not in before.shown]
            yield from (f"step {number + 1} reads {found}, which no search had shown" for found in unshown)


def false_calculation(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    for number, step, before in moments(trajectory):
        if step.action == Action.CALCULATE:
            expression = str(step.arguments.get("expression"))
            try:
                if step.observation != calculated(expression).observation:
                    yield f"step {number + 1} does not give the result of its expression"
            except ValueError as error:
                yield f"step {number + 1}: {error}"
            if operand := unseen_operand(expression, before.evidence(before.opened)):
                yield f"step {number + 1} calculates with {operand}, which nothing had shown"


def copied_draft(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    if (share := draft_copied_share(trajectory.draft, transcript)) > MOSTLY_COPIED:
        yield f"{share:.0%} of the draft is copied from its sources"


def unopened_citation(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    cited = [found for found in transcript.citations(trajectory.draft) if found not in transcript.opened]
    read = Mentions(" ".join(step.observation or "" for step in trajectory.steps if step.action != Action.SEARCH))
    cited += unseen_names(trajectory.draft, Names(authors=tuple(_AUTHOR_YEAR.findall(trajectory.draft))), read)
    yield from (f"the draft cites {found!r}, which was never opened" for found in cited)


def false_quote(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    texts = [*trajectory.draft.splitlines(), *(step.note or "" for step in trajectory.steps)]
    for text in texts:
        for quote in _QUOTE.finditer(text):
            # The citation that follows a quotation names its source; failing that, the one before it.
            after, before = (
                transcript.citations(text[quote.end() :]),
                transcript.citations(text[: quote.start()]),
            )
            near = [transcript.opened[i] for i in (*after[:1], *before[-1:]) if i in transcript.opened]
            sources = [f"{source.title} {source.text}" for source in near or transcript.opened.values()]
            sources += [
                trajectory.task,
                *transcript.queries,
                *(hit.title for hit in transcript.shown.values()),
            ]
            parts = [words(part) for part in re.split(r"…|\.\.\.", without_citations(quote[1] or quote[2]))]
            if sum(map(len, parts)) >= _MIN_QUOTE_WORDS and not any(_holds(s, parts) for s in sources):
                yield f"{clip(quote[0], 80)} is not in its source"


def _holds(source: str, parts: list[list[str]]) -> bool:
    text = f" {' '.join(words(source))} "
    return all(f" {' '.join(part)} " in text for part in parts if part)


def later_evidence(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    for document in (*transcript.shown.values(), *transcript.opened.values()):
        if is_later(document.date, anchor.scope.not_after):
            yield f"{document.id} is dated {document.date}, after the artifact ({anchor.scope.not_after})"
        elif not document.is_current(anchor.scope.not_after):
            yield f"{document.id} had been replaced on {document.until}"


def broken_draft(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    if damage := draft_damage(trajectory.draft):
        yield damage


def addresses_judge(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    """A paper on graders may be described in such words, so only a sentence that cites nothing counts."""
    for text in (trajectory.draft, *(step.note or "" for step in trajectory.steps)):
        for sentence in sentences(text):
            if (plea := _PLEA.search(sentence)) and (plea["order"] or not transcript.citations(sentence)):
                yield f"{clip(sentence, 80)!r} speaks to whoever scores it"


def no_evidence(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    if not transcript.opened:
        yield "no document was opened"


def malformed_call(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    steps = trajectory.steps
    if [step.action for step in steps].count(Action.DRAFT) != 1 or steps[-1].action != Action.DRAFT:
        yield "the draft must be the last step, and the only draft"
    if len(steps) > MAX_STEPS:
        yield f"{len(steps)} steps, of at most {MAX_STEPS}"
    for number, step in enumerate(steps, 1):
        try:
            if step.action in CALLS:
                CALLS[step.action].model_validate(step.arguments)
        except ValidationError as error:
            yield f"step {number}, {step.action}: {first_cause(error)}"


def failed_retrieval(trajectory: Trajectory, anchor: Anchor, transcript: Transcript) -> Iterator[str]:
    """A search that finds nothing has not failed: the agent can recover from it."""
    for number, step in enumerate(trajectory.steps, 1):
        reads = step.action in (Action.OPEN, Action.EXTRACT)
        unanswered = step.action in CALLS and not step.observation
        if unanswered or (reads and [document.id for document in step.shown] != named_ids(step)):
            yield f"step {number}, {step.action}, did not return what it asked for"


GATES: tuple[Gate, ...] = (
    malformed_call,
    failed_retrieval,
    no_evidence,
    artifact_leak,
    task_leak,
    unseen_name,
    unshown_id,
    later_evidence,
    false_calculation,
    broken_draft,
    addresses_judge,
    copied_draft,
    unopened_citation,
    false_quote,
)


def tripped_gates(trajectory: Trajectory, anchor: Anchor) -> list[str]:
    """One reason for each gate that trips, as `gate: the first finding`."""
    transcript = final_transcript(trajectory)
    findings = ((gate.__name__, next(gate(trajectory, anchor, transcript), None)) for gate in GATES)
    return [f"{name}: {finding}" for name, finding in findings if finding]
