"""`backtrail audit`: finding what each input is, and reporting what the verifier made of it."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from backtrail.domains.domain import Domain
from backtrail.domains.registry import installed_domains
from backtrail.errors import InputError
from backtrail.formats.sources import entries_of, read_sources
from backtrail.llm.model import together
from backtrail.records.artifact import BadRecord
from backtrail.records.base import digest
from backtrail.records.trajectory import Status, Trajectory
from backtrail.text.rows import Item, Raw
from backtrail_cli import intake, wiring
from backtrail_cli.folder import OutputFolder
from backtrail_cli.settings import Settings
from backtrail_cli.stored import StoredFile
from backtrail_cli.terminal import printable, say, say_bad_records
from backtrail_reconstruction.repair import Repairer
from backtrail_tools.toolbox import Toolbox
from backtrail_verification.audit.experts import expert_trace
from backtrail_verification.audit.labelled import Labelled, is_labelled, read_labelled
from backtrail_verification.audit.plot import plot
from backtrail_verification.audit.trial import Audit, Auditor, Rate, Trial, rows_of

DEFAULT_TRACES = 200
_TOGETHER = 8


async def audit_inputs(
    settings: Settings,
    inputs: Sequence[Path],
    domain_name: str | None,
    corpus: Sequence[Path],
    limit: int | None,
    plain: int,
    out: Path | None,
    as_json: bool,
) -> bool:
    """False if a judge failed on some trace."""
    job = {"input to audit": digest([str(path.resolve()) for path in inputs])}
    if folder := out and OutputFolder(out, job, ("audit.json", "audit.svg")):
        folder.check()
    kinds, most = {path: _kind(path) for path in inputs}, limit or DEFAULT_TRACES
    sets = {path.name: _cases(path, limit) for path, kind in kinds.items() if kind == "labelled"}
    runs = (StoredFile(path) for path, kind in kinds.items() if kind == "trajectories")
    sound = list(islice((trajectory for run in runs for trajectory in run if trajectory.status == Status.KEPT), most))
    domains = {domain.name: domain for domain in (*installed_domains(), *wiring.registered_domains(settings))}
    domain = domains.get(sound[0].domain if sound else "scientific", domains["general"])
    if documents := [path for path, kind in kinds.items() if kind == "documents"]:
        domain, artifacts = intake.readable_inputs(settings, entries_of(documents), domain_name, None)
        async for trace in _expert_traces(settings, domain, artifacts, corpus):
            if len(sound := [*sound, trace]) >= most:
                break
    if not sound and len(sets) < len(kinds):
        raise InputError(
            "no sound trace: give a run with kept trajectories, or documents whose sources are in --corpus"
        )

    with wiring.Parts(settings) as parts:
        async with parts.panel(domain) as panel:
            judges, trials = await panel.judges(), list[Trial | None]()
            criteria = settings.verification.with_default(domain.threshold)
            auditor = Auditor(judges, criteria, Repairer(panel.prompts, settings.reconstruction), settings.seed)
            for start in range(0, len(sound), _TOGETHER):
                say(f"auditing trace {start + 1} of {len(sound)}")
                chunk = enumerate(sound[start : start + _TOGETHER], start)
                for found in await together(auditor.trials(trace, sound[:50], at < plain) for at, trace in chunk):
                    trials += found
            labelled = [await auditor.labelled(name, cases) for name, cases in _announced(sets)]
    scored = [trial for trial in trials if trial]
    audit = Audit(
        judging=judges.account,
        rows=rows_of(scored),
        unscored=len(trials) - len(scored),
        labelled=labelled,
        trials=scored,
    )
    if folder:
        folder.write("audit.json", [audit.model_dump_json(indent=2).encode() + b"\n"])
        if audit.rows:
            folder.write("audit.svg", [plot(audit.rows).encode()])
    print(audit.model_dump_json(indent=2) if as_json else "\n".join(map(printable, _lines(audit))))
    return not audit.unscored


def _kind(path: Path) -> str:
    if path.is_dir():
        return "trajectories" if StoredFile(path).path.is_file() else "documents"
    for raw in islice(read_sources(entries_of([path])), 5):
        with suppress(ValueError):
            if isinstance(raw, Raw) and (fields := raw.fields()):
                return "trajectories" if "provenance" in fields else "labelled" if is_labelled(fields) else "documents"
    return "documents"


def _cases(path: Path, limit: int | None) -> list[Labelled]:
    items = list(islice(read_labelled(path), limit))
    cases, bad = [item for item in items if isinstance(item, Labelled)], [i for i in items if isinstance(i, BadRecord)]
    if len({case.label for case in cases}) < 2:
        raise InputError(f"{path}: needs both supported and unsupported claims" + (f"; {bad[0]}" if bad else ""))
    say_bad_records(bad, len(bad))
    return cases


def _announced(sets: dict[str, list[Labelled]]) -> Iterator[tuple[str, list[Labelled]]]:
    for name, cases in sets.items():
        say(f"scoring {len(cases):,} claims of {name}")
        yield name, cases


async def _expert_traces(
    settings: Settings, domain: Domain, items: Iterator[Item], corpus: Sequence[Path]
) -> AsyncIterator[Trajectory]:
    if not corpus:
        raise InputError("documents need --corpus: the sources that they cite. Or audit the trajectories of a run")
    tools = Toolbox(wiring.open_index(settings, corpus))
    for item in items:
        if isinstance(item, BadRecord):
            say(f"skipped {item}")
            continue
        artifact = item[1]
        sources = await domain.resolve(artifact.references, tools, domain.scope(artifact))
        if trace := expert_trace(artifact, {at: source for at, source in enumerate(sources) if source}):
            yield trace


def _shown(rate: Rate | None) -> str:
    if rate is None or rate.share is None:
        return "-"
    return f"{rate.count}/{rate.total} {rate.share:.0%} ({rate.interval[0]:.0%}-{rate.interval[1]:.0%})"


def _lines(audit: Audit) -> Iterator[str]:
    yield audit.judging
    if audit.rows:
        yield f"{'trace':17} {'stopped (95% interval)':25} {'repaired':8} {'plain prompts':24} by"
    for row in audit.rows:
        by = ", ".join(f"{code} {count}" for code, count in islice(row.by.items(), 3))
        yield f"{row.kind.replace('_', ' '):17} {_shown(row.stopped):25} {row.repaired:<8} {_shown(row.plain):24} {by}"
    for found in audit.labelled:
        ours, (low, high) = found.grounding.auc, found.grounding.interval
        words = f"word overlap {found.word_overlap.auc:.3f}"
        yield f"{found.name}, {found.claims} claims: AUC {ours:.3f} ({low:.3f}-{high:.3f}); {words}"
    if audit.unscored:
        yield f"{audit.unscored} traces could not be judged, and are left out."
