"""The teacher's two stages. Stage A is never handed a reference, an actor's answer or an actor's query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from backtrail.llm.model import Model
from backtrail.llm.prompts import Prompt, Prompts
from backtrail.llm.request import Request
from backtrail.records.teacher import TeacherStatus
from backtrail.text.overlap import coverage
from backtrail.text.words import one_line, terms
from backtrail_teacher.policy import Policy

_SHOWN_REFERENCES = 8


class Reading:
    """One question with its evidence, rendered once as the prefix of every call about it."""

    def __init__(self, question: str, passages: Sequence[str], policy: Policy, templates: Prompts) -> None:
        self.policy = policy
        self._question = one_line(question)
        self._passages = passages
        self._templates = templates
        self._prefix = templates.render("evidence", question=self._question, passages=passages).text

    def missing_words(self) -> float:
        return missing_words(self._question, self._passages)

    def prompt(self, name: str, **values: object) -> Prompt:
        ending = self._templates.render(name, question=self._question, **values)
        return Prompt(f"{self._prefix}\n\n{ending.text}", ending.prefill)


@dataclass(frozen=True)
class Sufficiency:
    status: TeacherStatus
    p_insufficient: float
    rationale: str


async def stage_a_status(reading: Reading, model: Model) -> Sufficiency:
    policy, rationale = reading.policy, ""
    if policy.prompts.rationale:
        request = Request.of(reading.prompt("rationale"), max_tokens=policy.rationale_tokens, stop=("\n\n",))
        # It is only read by the next call, so one that runs out of room still serves.
        rationale = one_line((await model.sample("teacher.rationale", request)).text)
        model = replace(model, urgent=True)
    prompt = reading.prompt("status", rationale=rationale)
    verdict = await model.choose("teacher.status", prompt, tuple(policy.labels.values()))
    p = {status: verdict.probabilities[label] for status, label in policy.labels.items()}
    if policy.word_weight:
        p["I"] = blend(p["I"], reading.missing_words(), policy.word_weight)
    status: TeacherStatus = "I" if p["I"] >= policy.threshold else "A" if p["A"] > p["S"] else "S"
    return Sufficiency(status, p["I"], rationale)


def missing_words(question: str, passages: Sequence[str]) -> float:
    """The share of the question's content words that no passage holds."""
    return 1 - coverage(terms(question), " ".join(passages))


def blend(p_model: float, missing_words: float, word_weight: float) -> float:
    return (1 - word_weight) * p_model + word_weight * missing_words


async def stage_a_answer(reading: Reading, sufficiency: Sufficiency, model: Model) -> str | None:
    prompt = reading.prompt("answer", rationale=sufficiency.rationale)
    return await _short_answer("teacher.answer", prompt, reading.policy, model)


async def stage_b(reading: Reading, answer: str | None, references: Sequence[str], model: Model) -> str | None:
    """An answer in the references' form. It returns no status, so it cannot move the boundary."""
    prompt = reading.prompt("align", answer=answer or "", references=references[:_SHOWN_REFERENCES])
    return await _short_answer("teacher.align", prompt, reading.policy, model)


async def _short_answer(purpose: str, prompt: Prompt, policy: Policy, model: Model) -> str | None:
    """None if it is empty or cut off. It is not asked for again: at temperature 0 that is the model's answer."""
    request = Request.of(prompt, max_tokens=policy.answer_tokens, stop=("\n", '"'))
    choice = await replace(model, urgent=True).sample(purpose, request)
    return (choice.text.strip(" .") or None) if choice.finish == "stop" else None
