"""The command line. Each command imports what it needs, so that `--help` is quick and works on any install."""

import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli import (
    batch_commands,
    corpus_commands,
    fetch_commands,
    service_commands,
    teacher_commands,
    training_commands,
    verifier_commands,
)
from backtrail_cli.arguments import (
    AsJson,
    BaseUrl,
    CandidateCount,
    Columns,
    ConfigFile,
    Corpus,
    DomainName,
    Inputs,
    Limit,
    MethodName,
    ModelName,
    SeedNumber,
)
from backtrail_cli.terminal import printable, say

app = typer.Typer(
    help="Verified trajectories from finished documents, and a teacher reward for RL groups that score zero.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.add_typer(corpus_commands.app)
app.add_typer(verifier_commands.app)
app.add_typer(batch_commands.app)
app.add_typer(service_commands.app)
app.add_typer(fetch_commands.app, name="fetch")
app.add_typer(teacher_commands.app, name="teacher")
app.add_typer(training_commands.dataset_app, name="dataset")
app.add_typer(training_commands.train_app, name="train")

_EXTRAS = {
    "local": {"torch", "transformers", "llguidance", "accelerate", "huggingface_hub"},
    "server": {"fastapi", "fastapi_offline", "mcp", "starlette", "uvicorn"},
    "dense": {"faiss", "psutil", "sentence_transformers"},
    "train": {"datasets", "peft", "tokenizers", "trl"},
    "cluster": {"celery", "psycopg", "redis"},
}


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        from importlib import metadata

        print(f"backtrail {metadata.version('backtrail')}")
        raise typer.Exit


@app.command()
def run(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    domain: DomainName = None,
    corpus: Corpus = None,
    columns: Columns = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    method: MethodName = None,
    candidates: CandidateCount = None,
    limit: Limit = None,
    seed: SeedNumber = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Reconstruct and verify trajectories. The same command again resumes."""
    import asyncio

    from backtrail_cli.logs import log_plainly
    from backtrail_cli.run import run_batch
    from backtrail_cli.settings import load_settings

    log_plainly()
    settings = load_settings(
        config, columns, llm_model=model, llm_base_url=base_url, method=method, candidates=candidates, seed=seed
    )
    summary = asyncio.run(run_batch(settings, inputs, domain, corpus or [], limit, out))
    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        usage = summary.usage
        print(
            f"{summary.artifacts} artifacts: {summary.kept} kept, {summary.rejected} rejected, {summary.failed} failed"
        )
        for code, count in summary.reasons.items():
            print(f"  {count:4}  {code}")
        print(
            f"{usage.calls} model calls ({summary.spent.calls} new), {usage.prompt_tokens:,} prompt tokens"
            f" ({usage.cached_tokens:,} cached), {usage.completion_tokens:,} written; {summary.seconds:.0f} s"
        )
        if summary.judging:
            print(printable(summary.judging))
        print(printable(f"Read the traces in {out / 'report.html'}"))
    if summary.failed:
        say("Some trajectories failed; their reasons are in the report. The same command retries them.")
    raise typer.Exit(1 if summary.failed or summary.bad_records else 0)


@app.command()
def inspect(
    inputs: Inputs,
    domain: DomainName = None,
    corpus: Corpus = None,
    columns: Columns = None,
    limit: Limit = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show what is read from each input, and which evidence is recovered. Calls no model."""
    import asyncio

    from backtrail_cli.inspection import inspect_inputs
    from backtrail_cli.settings import load_settings

    bad_records = asyncio.run(
        inspect_inputs(load_settings(config, columns), inputs, domain, corpus or [], limit, as_json)
    )
    raise typer.Exit(1 if bad_records else 0)


@app.command()
def call(
    key: Annotated[str, typer.Argument(help="The `call` of a claim or check in a trajectory.")],
    config: ConfigFile = None,
) -> None:
    """Print the prompt and the reply behind a score, as JSON."""
    from backtrail.errors import InputError
    from backtrail.store.journal import find_call
    from backtrail_cli.settings import load_settings
    from backtrail_cli.wiring import Parts

    with Parts(load_settings(config)) as parts:
        found = parts.database.read_now(lambda connection: find_call(connection, key))
    if found is None:
        raise InputError(f"the journal has no call {key!r}")
    print(f'{{"request": {found[0].model_dump_json(indent=2)},\n"reply": {found[1].model_dump_json(indent=2)}}}')


def main() -> None:
    """Exit 0: done. 1: some work failed. 2: bad input."""
    # The hub client's notices about tokens and retries would bury the one line that matters.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Hundreds of jobs keep millions of small objects alive, which the default would have the collector walk often.
    gc.set_threshold(200_000, 20, 20)
    # A thread that comes back from the database or the index waits this long for a busy event loop, at every step.
    sys.setswitchinterval(0.001)
    try:
        app()
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        extra = next((extra for extra, packages in _EXTRAS.items() if missing in packages), "pipeline")
        way_round = ", or pass --base-url" if extra == "local" else ""
        say(f"error: {missing} is not installed; install Backtrail with its [{extra}] extra{way_round}")
        sys.exit(2)
    except BrokenPipeError:
        os._exit(1)
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(2 if error.filename else 1)
    except Exception as error:
        from backtrail.errors import BacktrailError, InputError

        if not isinstance(error, BacktrailError):
            raise
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
