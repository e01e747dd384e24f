"""The commands for batches on a server. They need only the base install."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.arguments import (
    AsJson,
    CandidateCount,
    Columns,
    ConfigFile,
    DomainName,
    Inputs,
    MethodName,
    SeedNumber,
)
from backtrail_cli.terminal import SHOWN_BAD_RECORDS, printable, say, say_bad_records

if TYPE_CHECKING:
    from backtrail.client.gateway import Gateway
    from backtrail.records.batch import BatchStatus
    from backtrail_cli.settings import Settings

app = typer.Typer(rich_markup_mode=None)

BatchId = Annotated[str, typer.Argument(metavar="BATCH", help="The batch's id.")]
Url = Annotated[str | None, typer.Option(help="The gateway; by default BACKTRAIL_URL, or http://127.0.0.1:8400.")]
Wait = Annotated[bool, typer.Option("--wait", help="Show progress until the batch ends.")]

_FIRST_REPLY_SECONDS = 3
_RESTART_SECONDS = 300
_LOG_SECONDS = 5
_LISTED = 20


@app.command()
def submit(
    inputs: Inputs,
    domain: DomainName = None,
    corpus: Annotated[str | None, typer.Option(help="A corpus on the server, or a file or folder to upload.")] = None,
    columns: Columns = None,
    method: MethodName = None,
    candidates: CandidateCount = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first N records.")] = None,
    seed: SeedNumber = None,
    idempotency_key: Annotated[str | None, typer.Option(help="The same key and input give the same batch.")] = None,
    wait: Wait = False,
    url: Url = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Send artifacts to a server, and print the batch's id."""
    from backtrail.records.options import Options
    from backtrail_cli.settings import load_settings

    settings = load_settings(config, columns, url=url, method=method, candidates=candidates, seed=seed)
    with _gateway(settings) as gateway:
        batch = gateway.submit(
            domain,
            files=inputs,
            corpus=_uploaded(gateway, Path(corpus)) if corpus and Path(corpus).exists() else corpus,
            options=settings.model_dump(include=set(Options.model_fields), exclude_unset=True),
            limit=limit,
            idempotency_key=idempotency_key,
        )
        if not as_json:
            print(batch.id, flush=True)
        _conclude(gateway, batch, wait, as_json, result=False)


@app.command()
def status(
    batch: Annotated[str | None, typer.Argument(help="The batch's id. Without one, the latest are listed.")] = None,
    wait: Wait = False,
    url: Url = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show a batch's state, counts, usage and cost."""
    from itertools import islice

    with _connected(config, url) as gateway:
        if batch:
            _conclude(gateway, gateway.status(batch), wait, as_json)
            return
        latest = list(islice(gateway.batches(), _LISTED))
    lines = [f"{b.id}  {b.created_at:%Y-%m-%d %H:%M}  {b.domain}  {_line(b)}" for b in latest] or ["No batches."]
    print(f"[{','.join(b.model_dump_json() for b in latest)}]" if as_json else "\n".join(map(printable, lines)))


@app.command()
def retry(
    batch: BatchId, wait: Wait = False, url: Url = None, config: ConfigFile = None, as_json: AsJson = False
) -> None:
    """Try again what failed, and go on with what was cancelled."""
    with _connected(config, url) as gateway:
        _conclude(gateway, gateway.retry(batch), wait, as_json)


@app.command()
def cancel(batch: BatchId, url: Url = None, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Stop a batch. What has ended is kept, and `retry` goes on with the rest."""
    with _connected(config, url) as gateway:
        _conclude(gateway, gateway.cancel(batch), False, as_json)


@app.command()
def export(
    batch: BatchId,
    out: Annotated[Path | None, typer.Option(help="A folder for the four files that `run` writes.")] = None,
    form: Annotated[
        str | None, typer.Option("--format", help="Only this: trajectories, sft, summary or report.")
    ] = None,
    url: Url = None,
    config: ConfigFile = None,
) -> None:
    """Download a batch's results. Without --out, one file goes to standard output."""
    from backtrail.errors import InputError
    from backtrail.records.batch import EXPORT_FILES
    from backtrail_cli.folder import OutputFolder

    if not (files := {known: name for known, name in EXPORT_FILES.items() if form in (None, known)}):
        raise InputError(f"unknown format {form!r}; choose from: {', '.join(EXPORT_FILES)}")
    with _connected(config, url) as gateway:
        if pending := gateway.status(batch).counts.pending:
            say(f"{pending:,} trajectories are still pending, so this export is not the whole batch.")
        if out is None:
            sys.stdout.buffer.writelines(gateway.export(batch, next(iter(files))))
            return
        folder = OutputFolder(out, {"batch": batch})
        folder.check()
        for known, name in files.items():
            folder.write(name, gateway.export(batch, known))
            print(printable(out / name))


def _gateway(settings: "Settings") -> "Gateway":
    from backtrail.client.gateway import Gateway

    return Gateway(settings.url, settings.key(), retry_seconds=_FIRST_REPLY_SECONDS)


def _connected(config: Path | None, url: str | None) -> "Gateway":
    from backtrail_cli.settings import load_settings

    return _gateway(load_settings(config, url=url))


def _uploaded(gateway: "Gateway", path: Path) -> str:
    """Under a name made of its content, so that it is sent only once."""
    from backtrail.errors import NotFoundError
    from backtrail.records.base import digest
    from backtrail.text.files import files_in
    from backtrail.text.rows import file_digest

    name = f"upload-{digest([(file.name, file_digest(file)) for file in files_in(path)])[:16]}"
    try:
        corpus = gateway.corpus(name)
    except NotFoundError:
        corpus = gateway.add_corpus(name, files=[path])
    say_bad_records(corpus.bad_records, corpus.skipped)
    return name


def _conclude(gateway: "Gateway", batch: "BatchStatus", wait: bool, as_json: bool, result: bool = True) -> None:
    """Only a command that waits answers for the work with its exit status."""
    from itertools import islice

    if wait:
        gateway.retry_seconds, said = _RESTART_SECONDS, 0.0
        for batch in gateway.events(batch.id):  # noqa: B020
            if batch.state == "running" and time.monotonic() - said >= _LOG_SECONDS:
                said = time.monotonic()
                say(_line(batch))
    if batch.bad_records:
        say_bad_records(list(islice(gateway.bad_records(batch.id), SHOWN_BAD_RECORDS)), batch.bad_records)
    if as_json:
        print(batch.model_dump_json(indent=2))
    else:
        usage, cost = batch.usage, "" if batch.cost is None else f"; cost {batch.cost:,.4f}"
        tokens = (
            f"{usage.calls:,} model calls ({batch.spent.calls:,} new), {usage.prompt_tokens:,} prompt tokens"
            f" ({usage.cached_tokens:,} cached), {usage.completion_tokens:,} written{cost}"
        )
        print(printable(_line(batch)), tokens, sep="\n", file=sys.stdout if result else sys.stderr)
    if wait and (batch.counts.failed or batch.counts.pending or batch.bad_records):
        raise typer.Exit(1)


def _line(batch: "BatchStatus") -> str:
    counts = batch.counts
    line = f"{batch.state}: {counts.kept:,} kept, {counts.rejected:,} rejected, {counts.failed:,} failed"
    return (
        line
        + (f", {counts.pending:,} pending" if counts.pending else "")
        + (f"; {batch.problem}" if batch.problem else "")
    )
