"""The commands that measure the verifier, and that look again at stored trajectories."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.arguments import AsJson, BaseUrl, ConfigFile, Corpus, DomainName, Limit, ModelName, SeedNumber

app = typer.Typer(rich_markup_mode=None)

Stored = Annotated[Path, typer.Argument(metavar="INPUT", help="A trajectories.jsonl, or the folder that holds it.")]


@app.command()
def audit(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="A run's trajectories, cited documents, or sets of labelled claims."),
    ],
    corpus: Corpus = None,
    domain: DomainName = None,
    out: Annotated[Path | None, typer.Option(help="A folder for audit.json and the plot, audit.svg.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most N sound traces, and N claims of each set.")] = None,
    plain: Annotated[int, typer.Option(min=0, help="Also judge N of the traces by the paper's four prompts.")] = 0,
    model: ModelName = None,
    base_url: BaseUrl = None,
    seed: SeedNumber = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Damage sound traces in known ways, and report what the verifier catches."""
    import asyncio

    from backtrail_cli.audit import audit_inputs
    from backtrail_cli.logs import log_plainly
    from backtrail_cli.settings import load_settings

    log_plainly()
    settings = load_settings(config, llm_model=model, llm_base_url=base_url, seed=seed)
    whole = asyncio.run(audit_inputs(settings, inputs, domain, corpus or [], limit, plain, out, as_json))
    raise typer.Exit(0 if whole else 1)


@app.command("filter")
def filter_trajectories(
    stored: Stored,
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    threshold: Annotated[float | None, typer.Option(help="By default, the one that each was judged by.")] = None,
    weights: Annotated[
        list[str] | None, typer.Option("--weight", metavar="SIGNAL=N", help="Each is 0.25 by default. Repeatable.")
    ] = None,
    floors: Annotated[
        list[str] | None, typer.Option("--floor", metavar="NAME=N", help="Of a signal, or of `claim`. Repeatable.")
    ] = None,
    only: Annotated[
        str | None, typer.Option(metavar="SIGNAL", help="Judge by the gates and this signal alone.")
    ] = None,
    quantile: Annotated[float, typer.Option(min=0, max=1, help="Then drop this share, from the lowest score.")] = 0.0,
    best_of: Annotated[int | None, typer.Option("--best", min=1, help="Keep each artifact's best N.")] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Decide again by other criteria, and drop near-duplicates. It asks only what an early stop left out."""
    import asyncio

    from backtrail_cli.filtering import criteria, filter_file
    from backtrail_cli.settings import load_settings

    chosen = criteria(threshold, weights or [], floors or [], only)
    settings = load_settings(config, llm_model=model, llm_base_url=base_url, verification=chosen)
    raise typer.Exit(0 if asyncio.run(filter_file(settings, stored, out, best_of, quantile, as_json)) else 1)


@app.command()
def replay(
    stored: Stored, corpus: Corpus = None, limit: Limit = None, config: ConfigFile = None, as_json: AsJson = False
) -> None:
    """Make the stored tool calls again, on the index that they saw or on --corpus, and report any difference."""
    import asyncio

    from backtrail_cli.replaying import replay_file
    from backtrail_cli.settings import load_settings

    raise typer.Exit(0 if asyncio.run(replay_file(load_settings(config), stored, corpus or [], limit, as_json)) else 1)
