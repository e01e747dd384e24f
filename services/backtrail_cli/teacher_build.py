"""`backtrail teacher build` and `compare`."""

import asyncio
import json
import logging
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from difflib import unified_diff
from functools import partial
from pathlib import Path

import tomli_w
from pydantic import ValidationError

from backtrail.agent.rollouts import read_rollout
from backtrail.errors import InputError, first_cause
from backtrail.llm.model import Model
from backtrail.llm.sharing import Once
from backtrail.records.base import digest
from backtrail.records.contract import BuildRequest, Contract
from backtrail.records.teacher import Terms
from backtrail.store.audit import AuditLog
from backtrail.store.journal import StoredJournal
from backtrail_cli import wiring
from backtrail_cli.folder import OutputFolder
from backtrail_cli.group_file import GroupFile
from backtrail_cli.settings import Settings
from backtrail_cli.terminal import printable
from backtrail_teacher.building.build import Build
from backtrail_teacher.building.cases import Case, audited, by_support, draw, require_both
from backtrail_teacher.building.objective import figures, gain
from backtrail_teacher.building.report import render_report
from backtrail_teacher.building.result import Contender, Result
from backtrail_teacher.building.trials import run_policy
from backtrail_teacher.catalogue import REPORT, RESULT, Policies
from backtrail_teacher.readiness import Readiness

logger = logging.getLogger(__name__)


def read_contract(path: Path | None) -> Contract:
    try:
        text = path.read_text(encoding="utf-8-sig") if path else ""
        return Contract.model_validate(json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text))
    except ValueError as error:
        raise InputError(f"{path}: {first_cause(error) if isinstance(error, ValidationError) else error}") from error


def cases_in(files: Sequence[GroupFile]) -> Iterator[Case]:
    for entry in (entry for file in files for run in file.runs() for entry in run):
        group = entry.group
        for at, rollout in enumerate(group.rollouts):
            found = read_rollout(rollout, group.question).passages()
            case = Case(
                question=group.question,
                references=tuple(group.references),
                passages=tuple(sorted(set(map(str, found)))),
            )
            if entry.labels:
                yield case.model_copy(update={"label": entry.labels[at], "labelled_by": "user"})
            elif entry.supporting:
                yield case.model_copy(
                    update={"label": by_support(found, entry.supporting), "labelled_by": "supporting passages"}
                )
            else:
                yield case


async def _model(stack: AsyncExitStack, parts: wiring.Parts, settings: Settings) -> Model:
    backend = await stack.enter_async_context(parts.backend(settings))
    return Model(wiring.transport(settings, backend), StoredJournal(parts.database))


async def build_policy(
    settings: Settings, teacher: Settings, request: BuildRequest, paths: Sequence[Path], out: Path | None
) -> tuple[Result, int]:
    """With the number of records that could not be read. A name's first policy is promoted; no later one is."""
    contract, policies = request.contract, Policies(wiring.home(settings) / "policies")
    logger.info("Contract %s.", contract.hash)
    output = out and OutputFolder(out, {"contract": contract.hash, "name": request.name}, (RESULT, REPORT))
    if output:
        output.check()
    files = [GroupFile(path, Terms(trust_text=request.trust_text)) for path in paths]
    async with AsyncExitStack() as stack:
        parts = stack.enter_context(wiring.Parts(settings))
        log, mark = AuditLog(parts.database), settings.home / "policies" / f".audit-{digest(request)}"
        if request.from_audit and not mark.exists():
            # The log grows while a teacher serves. A resumed build must draw the same cases.
            mark.parent.mkdir(exist_ok=True)
            mark.write_text(str(max((number for number, _ in await log.page(None, 1)), default=0)))

        def offered() -> Iterator[Case]:
            yield from cases_in(files)
            for record in log.up_to(int(mark.read_text() or 0)) if request.from_audit else ():
                yield from audited(record)

        try:
            split = await asyncio.to_thread(draw, offered(), contract)
        except InputError:
            mark.unlink(missing_ok=True)
            raise
        logger.info("%d development cases, and %d held out.", len(split.development), len(split.holdout))
        models = [await _model(stack, parts, own) for own in (teacher, settings.for_role("controller"))]
        result = await Build(request.name, contract, split, models[0], models[1], policies).run()
    for name, text in ((RESULT, result.model_dump_json(indent=2)), (REPORT, render_report(result))):
        if output:
            output.write(name, [text.encode()])
        if result.policy:
            policies.attach(result.policy, name, text.encode())
    mark.unlink(missing_ok=True)
    if result.policy and policies.is_new(request.name):
        policies.promote(result.policy)
    return result, sum(file.bad for file in files)


def why_no_policy(result: Result) -> str:
    unmet = sorted({name for one in result.finalists for name in one.unmet})
    return f"no finalist met the contract ({', '.join(unmet) or result.stopped}), so no policy was frozen"


def print_contenders(rows: Sequence[Contender]) -> None:
    print(f"{'':28}objective   I-F1  Gold-F1  calls  the first's gain (95%)")
    for row in rows:
        own, (low, high) = row.figures, row.gain.interval if row.gain else (0, 0)
        lead = f"{row.gain.difference:+.3f} ({low:+.3f} to {high:+.3f})" if row.gain else ""
        print(f"{row.name:28}{own.objective:9.3f}{own.i_f1:7.3f}{own.gold_f1:9.3f}{own.calls_per_case:7.2f}  {lead}")


async def compare(
    settings: Settings, names: tuple[str, str], path: Path | None, trust_text: bool, as_json: bool
) -> bool:
    """What differs between two policies and, on labelled rollouts, how they score. False if a record was unreadable."""
    policies = Policies(settings.home / "policies")
    pair, rows, files = (
        list(map(policies.find, names)),
        list[Contender](),
        [GroupFile(path, Terms(trust_text=trust_text))] if path else [],
    )
    if files:
        cases = [case for case in cases_in(files) if case.label and case.passages]
        require_both(cases, "rollouts", 1)
        async with AsyncExitStack() as stack:
            connect = Once(partial(_model, stack, stack.enter_context(wiring.Parts(settings)), settings))
            pair = [(await Readiness(connect, policies, policy).examiner()).policy for policy in pair]
            first, second = [await run_policy(await connect(), policy, cases) for policy in pair]
        weight = Contract().metrics.i_f1_weight
        rows = [
            Contender(name=pair[0].id, figures=figures(first, weight)),
            Contender(name=pair[1].id, figures=figures(second, weight), gain=gain(first, second, weight)),
        ]
    texts = [
        tomli_w.dumps(one.model_dump(exclude_none=True, exclude={"files"}), multiline_strings=True) for one in pair
    ]
    changes = list(unified_diff(texts[0].splitlines(), texts[1].splitlines(), pair[0].id, pair[1].id, n=0, lineterm=""))
    if as_json:
        print(json.dumps({"differences": changes, "scores": [row.model_dump() for row in rows]}, indent=2))
    else:
        print(*(printable(line) for line in changes if not line.startswith("@@")), sep="\n")
        if rows:
            print_contenders(rows)
    return not any(file.bad for file in files)
