"""Cases: drawn evenly from the kinds of rollout, and split by question."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

from backtrail.agent.passages import Passage
from backtrail.errors import InputError
from backtrail.llm.tokens import estimate_tokens, fits
from backtrail.records.base import Record, digest
from backtrail.records.contract import Contract
from backtrail.records.teacher import AuditRecord, TeacherStatus
from backtrail.scoring.answers import Spans, normalise
from backtrail.text.words import words

MIN_OF_EACH = 5
_EXAMPLE_QUESTIONS = 6


class Case(Record):
    question: str
    references: tuple[str, ...]
    passages: tuple[str, ...]
    label: TeacherStatus | None = None
    labelled_by: Literal["user", "supporting passages", "model"] | None = None

    @property
    def topic(self) -> str:
        """Equal for questions that differ only in case or punctuation."""
        return normalise(self.question)

    @property
    def tokens(self) -> int:
        return estimate_tokens(" ".join((self.question, self.question, *self.passages, *self.references[:8])))


def by_support(passages: Sequence[Passage], supporting: Sequence[str]) -> TeacherStatus:
    """S if the evidence holds each supporting passage, which is given by its title or its text."""

    def bare(text: str) -> str:
        return "".join(words(text))

    titles, texts = {bare(passage.title) for passage in passages}, [bare(passage.text) for passage in passages]
    found = (
        wanted in titles or (len(wanted) > 40 and any(wanted in text for text in texts))
        for wanted in map(bare, supporting)
    )
    return "S" if all(found) else "I"


def audited(record: AuditRecord) -> Iterator[Case]:
    """The teacher's own verdicts are no labels."""
    for places in record.evidence:
        passages = tuple(sorted(record.passages[at] for at in places))
        yield Case(question=record.question, references=tuple(record.references), passages=passages)


@dataclass(frozen=True)
class Split:
    development: list[Case]
    holdout: list[Case]


def draw(offered: Iterable[Case], contract: Contract) -> Split:
    """The strata are the label, or else whether the evidence holds a reference, and how many passages there are."""
    rules, seed = contract.cases, contract.seed
    strata: defaultdict[tuple[str, int], dict[str, Case]] = defaultdict(dict)
    for case in offered:
        if case.passages and fits(case.passages, rules.max_tokens):
            kind = case.label or str(any(map(Spans(case.passages).holds, case.references)))
            own = strata[key := (kind, len(case.passages).bit_length())]
            own.setdefault(digest(seed, case.topic, case.passages), case)
            if len(own) > 16 * rules.count:
                strata[key] = dict(sorted(own.items(), key=lambda pair: pair[0])[: 8 * rules.count])
    kinds = sorted({kind for kind, _ in strata})
    ordered = {key: [own[order] for order in sorted(own)] for key, own in sorted(strata.items())}
    chosen, asked = list[Case](), Counter[str]()
    for case in _in_turn([_in_turn([cases for key, cases in ordered.items() if key[0] == kind]) for kind in kinds]):
        if len(chosen) < rules.count and asked[case.topic] < rules.per_question:
            chosen.append(case)
            asked[case.topic] += 1
    if len(chosen) < 8 * MIN_OF_EACH:
        raise InputError(
            f"a build needs {8 * MIN_OF_EACH} cases, and the rollouts give {len(chosen)}: at most {rules.per_question}"
            f" for each question, each with evidence of under {rules.max_tokens:,} tokens"
        )
    apart, size = set[str](), 0
    for topic in sorted(asked, key=lambda topic: digest("holdout", seed, topic)):
        if size < rules.holdout * len(chosen):
            apart.add(topic)
            size += asked[topic]
    return Split(*([case for case in chosen if (case.topic in apart) == side] for side in (False, True)))


def arrange(development: Sequence[Case], seed: int) -> tuple[list[Case], list[Case]]:
    """Examples for prompts, S and I in turn; and the cases to score, of which any first few are a fair sample."""
    require_both(development, "development cases")
    shortest = [
        sorted((case for case in development if case.label == label), key=lambda case: case.tokens) for label in "SI"
    ]
    examples = _in_turn(shortest)[: min(_EXAMPLE_QUESTIONS, len(development) // 40 * 2)]
    shown = {case.topic for case in examples}
    rest = sorted((case for case in development if case.topic not in shown), key=lambda case: digest(seed, case))
    sides = [[case for case in rest if (case.label == "I") == side] for side in (False, True)]
    places = [((at + 0.5) / len(side), case) for side in sides for at, case in enumerate(side)]
    require_both(rest, "development cases")
    return examples, [case for _, case in sorted(places, key=lambda pair: pair[0])]


def require_both(cases: Sequence[Case], what: str, least: int = MIN_OF_EACH) -> None:
    counts = Counter(case.label for case in cases)
    if min(counts["S"], counts["I"]) < least:
        raise InputError(
            f"the {what} hold {counts['S']} labelled S and {counts['I']} labelled I, and need {least} of each; give"
            " more rollouts, labels of your own, or a stronger controller"
        )


def _in_turn(lists: Sequence[Sequence[Case]]) -> list[Case]:
    return [case for case in chain.from_iterable(zip_longest(*lists)) if case is not None]
