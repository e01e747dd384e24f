"""The finals: each finalist is run three times afresh, and held to the contract's hard constraints."""

from collections.abc import Callable, Sequence
from statistics import fmean

from backtrail.llm.model import Model
from backtrail.records.contract import Contract
from backtrail_teacher.building.cases import Case
from backtrail_teacher.building.objective import LEAST_SIDE, Outcome, figures
from backtrail_teacher.building.result import Finalist
from backtrail_teacher.building.trials import run_policy
from backtrail_teacher.policy import Policy

RUNS = 3
SWAPPED_CASES = 16


async def final(
    number: int, policy: Policy, cases: Sequence[Case], fresh: Callable[[object], Model], contract: Contract
) -> tuple[Finalist, list[Outcome]]:
    """`fresh` gives a model that no earlier call can answer for. Returns the first run's outcomes too."""
    runs = [await run_policy(fresh((number, run)), policy, cases) for run in range(RUNS)]
    found = [figures(run, contract.metrics.i_f1_weight) for run in runs]
    repeatability = fmean(len({one.insufficient for one in same}) == 1 for same in zip(*runs, strict=True))

    # With other references, the first run's status calls must serve again.
    swapped = [case.model_copy(update={"references": ("no such answer",)}) for case in cases[:SWAPPED_CASES]]
    again = await run_policy(fresh((number, 0)), policy, swapped)
    blind = all(
        (one.insufficient, one.p_model) == (other.insufficient, other.p_model)
        for one, other in zip(again, runs[0], strict=False)
    )

    limits = contract.constraints
    met = {
        "boundary": blind,
        "min_validity": all(one.validity >= limits.min_validity for one in found),
        "min_repeatability": repeatability >= limits.min_repeatability,
        "max_calls_per_case": all(one.calls_per_case <= limits.max_calls_per_case for one in found),
        "one status for nearly all": all(
            LEAST_SIDE / 2 <= one.share_insufficient <= 1 - LEAST_SIDE / 2 for one in found
        ),
    }
    unmet = tuple(name for name, holds in met.items() if not holds)
    return Finalist(experiment=number, runs=tuple(found), repeatability=round(repeatability, 4), unmet=unmet), runs[0]
