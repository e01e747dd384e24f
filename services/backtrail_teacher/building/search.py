"""The search. It is handed the development cases and nothing else, so it cannot show the controller any other."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from backtrail.llm.model import Model
from backtrail.llm.tokens import estimate_messages
from backtrail.records.contract import Contract
from backtrail_teacher.building.candidate import START, Candidate
from backtrail_teacher.building.cases import Case
from backtrail_teacher.building.controller import Controller
from backtrail_teacher.building.finals import RUNS
from backtrail_teacher.building.ledger import Cost, Ledger
from backtrail_teacher.building.objective import Figures, Outcome, best_cut, figures
from backtrail_teacher.building.result import Experiment
from backtrail_teacher.building.trials import most_cost, overruled, run_one_prompt, run_policy

logger = logging.getLogger(__name__)

_RUNGS = (24, 96)
_SLACK = 0.15
"""Over the root of the sample's size: how far behind the best a candidate may be, and still go on."""
_WORD_WEIGHTS = (0.25, 0.5, 0.75)
_RATIONALE = "In two short sentences, say which facts this question needs, and which of them the passages state."


class _SpentError(Exception):
    pass


@dataclass(frozen=True)
class _Scored:
    outcomes: list[Outcome]
    figures: Figures
    threshold: float | None = None
    word_weight: float = 0.0


@dataclass
class Search:
    contract: Contract
    cases: Sequence[Case]
    examples: Sequence[Case]
    teacher: Model
    controller: Controller
    ledger: Ledger
    holdout_costs: tuple[Cost, int, int]
    """What the holdout takes whatever wins; and its cases and their tokens."""
    experiments: list[Experiment] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    _best: tuple[Experiment, list[Outcome]] | None = None

    async def run(self) -> str:
        """Returns why it ended."""
        try:
            await self._try("start", "One prompt does both jobs.", START)
            await self._try("tuning", "A status that is read without the reference keeps the boundary.", Candidate())
            await self._vary("A second stage, given the reference, mends the answer's form.", stages=2)
            stopped = await self._follow_controller()
            if await self._vary("Worked examples show where the boundary lies.", examples=2):
                await self._vary("More examples show it better.", examples=4)
            await self._vary(
                "A rationale finds the fact that is missing.", rationale=self._leader().rationale or _RATIONALE
            )
            await self._vary("What does the gate cost? Stage B may overrule I.", stages=2, gate=False)
        except _SpentError:
            return "the budget is spent"
        return stopped

    def finalists(self) -> list[Experiment]:
        whole = [one for one in self.experiments if one.verdict in ("the best so far", "no better")]
        return sorted(whole, key=lambda one: -self.merit(one.figures, one))[: self.contract.budget.finalists]

    def merit(self, found: Figures, experiment: Experiment) -> float:
        return found.objective - self.contract.metrics.min_gain * experiment.parts

    def closing_cost(self, candidates: Sequence[Candidate]) -> Cost:
        """The most that the finals and the holdout could take, with any of these."""
        budget, (fixed, count, tokens) = self.contract.budget, self.holdout_costs
        costs = [most_cost(one, self.cases[: budget.finalist_cases], self.examples) for one in candidates]
        most, size = (
            Cost(max(cost.calls for cost in costs), max(cost.tokens for cost in costs)),
            len(self.cases[: budget.finalist_cases]),
        )
        each = most.calls // size
        holdout = Cost(each * count, most.tokens * count // size + each * tokens)
        return most * (RUNS * budget.finalists + 1) + holdout + fixed

    def _leader(self) -> Candidate:
        assert self._best
        return self._best[0].candidate

    async def _vary(self, hypothesis: str, **changes: object) -> bool:
        return await self._try("tuning", hypothesis, self._leader().model_copy(update=changes))

    async def _follow_controller(self) -> str:
        budget, idle = self.contract.budget, 0
        for number in range(budget.proposals):
            assert self._best
            best, raw = self._best
            if idle == budget.patience:
                return f"{idle} proposals in a row gained nothing"
            request = self.controller.request(
                number, best.candidate, self._tuned(best.candidate, raw).outcomes, self.experiments
            )
            self._spend(Cost(1, estimate_messages(request.messages) + request.max_tokens), best.candidate)
            try:
                hypothesis, candidate = await self.controller.propose(request, best.candidate)
            except ValueError as error:
                logger.info("Proposal %d is unusable: %s", number + 1, error)
                self.unusable.append(str(error))
                idle += 1
            else:
                idle = 0 if await self._try("controller", hypothesis, candidate) else idle + 1
        return f"all {budget.proposals} proposals were made"

    async def _try(self, by: Literal["start", "tuning", "controller"], hypothesis: str, candidate: Candidate) -> bool:
        """On ever more cases, while it keeps up with the best. A control gets one sample. True if it now leads."""
        if candidate.examples > len(self.examples) or any(candidate == one.candidate for one in self.experiments):
            return False
        sizes = [size for size in _RUNGS if size < len(self.cases)]
        sizes = [min(_RUNGS[-1], len(self.cases))] if candidate.breach else [*sizes, len(self.cases)]
        raw, verdict = list[Outcome](), "disqualified" if candidate.breach else "no better"
        for size in sizes if self._best else sizes[-1:]:
            raw += await self._outcomes(candidate, self.cases[len(raw) : size])
            scored = self._tuned(candidate, raw)
            if self._best and size < sizes[-1]:
                lead = scored.figures.objective - self._tuned(self._leader(), self._best[1][:size]).figures.objective
                # A tie on the first few may only mean that they hold no case which tells the two apart.
                if lead < -_SLACK / math.sqrt(size) or (lead <= 0 and size != _RUNGS[0]):
                    verdict = "dropped early"
                    break
        if candidate.breach and not candidate.one_prompt:
            outcomes = await overruled(self.teacher, scored.outcomes)
            scored = _Scored(outcomes, self._figures(outcomes), scored.threshold, scored.word_weight)
        found = {"threshold": scored.threshold, "word_weight": scored.word_weight, "figures": scored.figures}
        experiment = Experiment.model_validate(
            {"number": len(self.experiments) + 1, "by": by, "hypothesis": hypothesis, "candidate": candidate, **found}
            | {"verdict": verdict, "calls_so_far": self.ledger.used.calls}
        )
        best = self._best and self.merit(self._best[0].figures, self._best[0])
        if leads := verdict == "no better" and (best is None or self.merit(scored.figures, experiment) > best):
            experiment = experiment.model_copy(update={"verdict": "the best so far"})
            self._best = experiment, raw
        self.experiments.append(experiment)
        shown = experiment.number, candidate.workflow, scored.figures.objective, len(raw), experiment.verdict
        logger.info("%d. %s: %.3f on %d cases; %s.", *shown)
        return leads

    async def _outcomes(self, candidate: Candidate, cases: Sequence[Case]) -> list[Outcome]:
        """With a threshold of 1, every case that counts is answered, so any other threshold can be tried for free."""
        self._spend(most_cost(candidate, cases, self.examples), candidate)
        if candidate.one_prompt:
            return await run_one_prompt(self.teacher, candidate.instruction, cases)
        return await run_policy(self.teacher, candidate.policy("candidate", self.examples), cases, frugal=True)

    def _spend(self, cost: Cost, candidate: Candidate) -> None:
        possible = [Candidate(), *(one.candidate for one in self.finalists()), *[candidate] * (not candidate.breach)]
        if not self.ledger.affords(cost + self.closing_cost(possible)):
            raise _SpentError

    def _tuned(self, candidate: Candidate, raw: Sequence[Outcome]) -> _Scored:
        """The question's words get a part of the verdict only if that pays for itself."""
        if candidate.one_prompt:
            return _Scored(list(raw), self._figures(raw))
        metrics, words = self.contract.metrics, 0.0
        if (threshold := candidate.threshold) is None:
            weights = (0.0, *(_WORD_WEIGHTS if self.contract.constraints.word_overlap else ()))
            cuts = {weight: best_cut(raw, weight, metrics.i_f1_weight) for weight in weights}
            words = max(cuts, key=lambda weight: cuts[weight][0] - metrics.min_gain * bool(weight))
            threshold = cuts[words][1]
        outcomes = [outcome.at(threshold, words) for outcome in raw]
        return _Scored(outcomes, self._figures(outcomes), threshold, words)

    def _figures(self, outcomes: Sequence[Outcome]) -> Figures:
        return figures(outcomes, self.contract.metrics.i_f1_weight)
