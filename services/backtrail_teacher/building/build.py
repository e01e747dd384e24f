"""A whole build: label, search, hold the finals, freeze, and only then score the holdout.

Every choice is seeded and every call journalled, so a build resumes by being run again.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import orjson

from backtrail.errors import InputError
from backtrail.llm.model import Model
from backtrail.records.base import Record, digest
from backtrail.records.contract import Contract
from backtrail_teacher.building.candidate import START, Candidate
from backtrail_teacher.building.cases import Case, Split, arrange, require_both
from backtrail_teacher.building.controller import Controller
from backtrail_teacher.building.finals import SWAPPED_CASES, final
from backtrail_teacher.building.ledger import Cost, Ledger
from backtrail_teacher.building.objective import Outcome, figures, gain
from backtrail_teacher.building.result import Contender, Experiment, Result
from backtrail_teacher.building.search import Search
from backtrail_teacher.building.trials import constant, most_cost, run_one_prompt, run_policy
from backtrail_teacher.calibration import BUILT_IN, auc, balanced_accuracy, built_in_cases, calibrate
from backtrail_teacher.catalogue import Policies
from backtrail_teacher.policy import Calibration, Policy
from backtrail_teacher.verdicts import Examiner

logger = logging.getLogger(__name__)

_CALIBRATION = Cost(64, 64 * 800)


@dataclass
class Build:
    name: str
    contract: Contract
    split: Split
    teacher: Model
    controller: Model
    policies: Policies

    def __post_init__(self) -> None:
        self._ledger = Ledger(self.contract.budget)
        self._controller = Controller(self._ledger.metered(self.controller), self.contract)
        self._id = digest(self.contract, self.split.development, self.teacher.info.identity)

    async def run(self) -> Result:
        contract, ledger, holdout = self.contract, self._ledger, self.split.holdout
        rivals = most_cost(START, holdout) + most_cost(Candidate(stages=2), holdout) + _CALIBRATION
        costs = rivals + self._controller.labelling_cost(holdout), len(holdout), sum(case.tokens for case in holdout)
        search = Search(
            contract, self.split.development, (), ledger.metered(self.teacher), self._controller, ledger, costs
        )
        self._check_budget(search)
        development = await self._controller.label(self.split.development)
        search.examples, search.cases = arrange(development, contract.seed)
        stopped = await search.run()
        logger.info("The search has ended: %s.", stopped)

        finals = []
        for experiment in search.finalists():
            logger.info("Running finalist %d three times.", experiment.number)
            policy, cases = self._policy(experiment, search), search.cases[: contract.budget.finalist_cases]
            finals.append((experiment, *await final(experiment.number, policy, cases, self._fresh, contract)))
        # A further part must pay in the worst of the runs.
        sound = [one for one in finals if not one[1].unmet]
        winner = max(sound, key=lambda one: min(search.merit(run, one[0]) for run in one[1].runs), default=None)
        result = Result(
            policy=None,
            contract_hash=contract.hash,
            contract=contract,
            teacher=self.teacher.info.identity,
            controller=self.controller.info.identity,
            labels=Counter(str(case.labelled_by) for case in development),
            stopped=stopped,
            experiments=tuple(search.experiments),
            unusable_proposals=tuple(search.unusable),
            finalists=tuple(one[1] for one in finals),
            winner=winner and winner[0].number,
            usage=ledger.used,
        )
        if winner is None:
            return result
        frozen = self._freeze(self._policy(winner[0], search), winner[2], development, result)
        logger.info("Froze %s. Scoring the holdout, once.", frozen.id)
        return result.model_copy(
            update={"holdout": await self._holdout(frozen), "policy": frozen.id, "usage": ledger.used}
        )

    def _check_budget(self, search: Search) -> None:
        cases = self.split.development
        least = self._controller.labelling_cost(cases) + most_cost(START, cases) + most_cost(Candidate(), cases)
        if not self._ledger.affords(least := least + search.closing_cost([Candidate()])):
            raise InputError(
                f"budget: labelling, one candidate, the finals and the holdout could take {least.calls:,} calls and"
                f" {least.tokens:,} tokens; raise it, or lower cases.count or budget.finalist_cases"
            )

    def _fresh(self, run: object) -> Model:
        return self._ledger.metered(self.teacher, (self._id, run))

    def _policy(self, experiment: Experiment, search: Search) -> Policy:
        return experiment.candidate.policy(
            self.name, search.examples, experiment.threshold or 0.5, experiment.word_weight
        )

    def _freeze(
        self, policy: Policy, outcomes: Sequence[Outcome], development: Sequence[Case], result: Result
    ) -> Policy:
        scores = [(one.p_model, one.case.label == "I") for one in outcomes if one.insufficient is not None]
        words = [one.missing_words for one in outcomes if one.insufficient is not None]
        weight = policy.word_weight
        alone = [
            ((p - weight * missing) / (1 - weight), truth) for (p, truth), missing in zip(scores, words, strict=True)
        ]
        calibration = Calibration(
            model=result.teacher,
            source="development cases",
            cases=len(scores),
            model_auc=round(auc(alone), 4),
            auc=round(auc(scores), 4),
            balanced_accuracy=round(balanced_accuracy(scores, policy.threshold), 4),
        )
        tests = [
            {"case": one.case, "insufficient": one.insufficient, "answer": one.answer}
            for one in outcomes[:SWAPPED_CASES]
        ]
        files = {
            "contract.json": self.contract.model_dump_json(indent=2).encode(),
            "development.jsonl": _lines(development),
            "holdout.hash": digest(self.split.holdout).encode(),
            "experiments.jsonl": _lines(result.experiments),
            "finals.jsonl": _lines(result.finalists),
            "tests.jsonl": _lines(tests),
        }
        return self.policies.freeze_built(policy.model_copy(update={"calibration": calibration}), files)

    async def _holdout(self, frozen: Policy) -> tuple[Contender, ...]:
        cases, model = await self._controller.label(self.split.holdout), self._ledger.metered(self.teacher)
        require_both(cases, f"holdout cases of the frozen {frozen.id}", 1)
        shipped = await calibrate(Examiner(model, self.policies.shipped("fast")), built_in_cases(), BUILT_IN)
        ours, weight = await run_policy(model, frozen, cases), self.contract.metrics.i_f1_weight
        others = {
            "the starting prompt": await run_one_prompt(model, START.instruction, cases),
            "the shipped policy, fast": await run_policy(model, shipped, cases),
            **{f"always {status}": constant(cases, status) for status in ("S", "I", "A")},
        }
        rows = (
            Contender(name=name, figures=figures(own, weight), gain=gain(ours, own, weight))
            for name, own in others.items()
        )
        return Contender(name=frozen.id, figures=figures(ours, weight)), *rows


def _lines(records: Iterable[object]) -> bytes:
    return b"".join(orjson.dumps(one, default=Record.model_dump, option=orjson.OPT_APPEND_NEWLINE) for one in records)
