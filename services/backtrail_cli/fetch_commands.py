"""The `backtrail fetch` commands."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.arguments import ConfigFile

app = typer.Typer(help="Documents from public sources.", no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, typer.Option(help="The folder for what is fetched.")]


@app.command()
def arxiv(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="arXiv ids or links, or files of them.")],
    out: Out,
    abstracts: Annotated[
        str, typer.Option(help="Where cited papers' abstracts come from: semantic-scholar, openalex or both.")
    ] = "semantic-scholar",
    config: ConfigFile = None,
) -> None:
    """Write papers as artifacts.jsonl, and the abstracts of what they cite as corpus.jsonl."""
    from backtrail_cli.fetch import fetch_papers
    from backtrail_cli.settings import load_settings

    raise typer.Exit(0 if fetch_papers(load_settings(config), ids, abstracts.lower(), out) else 1)


@app.command()
def edgar(
    companies: Annotated[list[str], typer.Argument(metavar="COMPANY...", help="Tickers or CIKs, or files of them.")],
    out: Out,
    years: Annotated[str | None, typer.Option(help="Fiscal years, as in 2019-2024. By default, the latest.")] = None,
    config: ConfigFile = None,
) -> None:
    """Write each 10-K as its full submission."""
    from backtrail_cli.fetch import fetch_filings
    from backtrail_cli.settings import load_settings

    raise typer.Exit(0 if fetch_filings(load_settings(config), companies, years, out) else 1)
