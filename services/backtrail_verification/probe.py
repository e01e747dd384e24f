"""A short test of a judge, on cases whose answers are known. It is journalled, so a model takes it once."""

import math
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from statistics import median

from backtrail.errors import InvalidReplyError
from backtrail.llm.model import together
from backtrail.llm.prompts import Prompts
from backtrail.records.base import Record
from backtrail.scoring.estimates import auc
from backtrail_verification.questions import Questions

TRUSTED_AUC = 0.8
"""With eight cases of each kind, chance reaches this about one time in forty."""
_TYPICAL_LOGIT = 3.0
_LIMIT = 1e-4


class _Claims(Record):
    passage: str
    true: list[str]
    false: list[str]


class _Draft(Record):
    task: str
    good: str
    poor: list[str]
    met: list[str]
    missed: list[str]


class _Cases(Record):
    claims: list[_Claims]
    drafts: list[_Draft]


def logit(probability: float) -> float:
    bounded = min(max(probability, _LIMIT), 1 - _LIMIT)
    return math.log(bounded / (1 - bounded))


def logistic(value: float) -> float:
    return 1 / (1 + math.exp(-max(value, -50)))


@dataclass(frozen=True)
class Calibration:
    auc: float
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, good: Sequence[float], bad: Sequence[float]) -> "Calibration":
        """A half falls between its typical answers to good and bad cases. A timid judge is made bolder."""
        high, low = median(map(logit, good)), median(map(logit, bad))
        return cls(auc(good, bad), (high + low) / 2, min(4.0, max(1.0, 2 * _TYPICAL_LOGIT / max(high - low, _LIMIT))))

    @property
    def trusted(self) -> bool:
        return self.auc >= TRUSTED_AUC

    def __call__(self, probability: float) -> float:
        return logistic(self.scale * (logit(probability) - self.centre))


async def probe(questions: Questions, prompts: Prompts) -> dict[str, Calibration]:
    cases = _Cases.model_validate(prompts.table("judge_probe"))

    async def credit(asking: Awaitable[tuple[float, str]]) -> float:
        try:
            return (await asking)[0]
        except InvalidReplyError:
            return 0.5

    async def calibration(signal: str) -> Calibration:
        sides = []
        for good in (True, False):
            if signal == "grounding":
                asked = [
                    questions.claim(text, [c.passage]) for c in cases.claims for text in (c.true if good else c.false)
                ]
            elif signal == "rubric":
                asked = [
                    questions.item(d.task, d.good, text) for d in cases.drafts for text in (d.met if good else d.missed)
                ]
            else:
                texts = [(d.task, text) for d in cases.drafts for text in ([d.good] if good else d.poor)]
                asked = [
                    questions.aspect(task, text, aspect) for task, text in texts for aspect in ("clear", "informative")
                ]
            sides.append(await together(map(credit, asked)))
        return Calibration.of(*sides)

    signals = ("grounding", "rubric", "quality")
    return dict(zip(signals, await together(map(calibration, signals)), strict=True))
