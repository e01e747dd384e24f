"""The commands for corpora."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.arguments import AsJson, Columns, ConfigFile

app = typer.Typer(rich_markup_mode=None)


@app.command()
def index(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or archives.")],
    name: Annotated[str, typer.Option(help="What `--corpus` and requests will call it.")],
    mode: Annotated[str | None, typer.Option(help="bm25 (the default), dense or hybrid.")] = None,
    encoder: Annotated[str | None, typer.Option(help="The embedding model, for dense and hybrid.")] = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Order the best hits with a cross-encoder.")] = False,
    reranker: Annotated[str | None, typer.Option(help="That model. Naming one turns reranking on.")] = None,
    columns: Columns = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Index a corpus under a name. A server that uses the name moves to the new version once it is whole."""
    from backtrail.errors import InputError
    from backtrail_cli.settings import load_settings
    from backtrail_cli.wiring import open_index

    flags = {
        "mode": mode and mode.lower(),
        "encoder": encoder,
        "rerank": rerank or bool(reranker),
        "reranker": reranker,
    }
    settings = load_settings(config, columns, search={key: value for key, value in flags.items() if value})
    if encoder and settings.search.mode == "bm25":
        raise InputError("--encoder needs --mode dense or --mode hybrid")
    built = open_index(settings, paths, name)
    manifest = built.manifest
    if as_json:
        print(manifest.as_corpus(name, built.version).model_dump_json(indent=2))
    else:
        print(f"{name}: {manifest.documents:,} documents in {manifest.passages:,} passages, version {built.version}")


@app.command()
def mcp(
    corpus: Annotated[Path | None, typer.Option(help="For calls that name none: a name, or a file.")] = None,
    config: ConfigFile = None,
) -> None:
    """Offer search, open and extract to an MCP client, on standard input and output."""
    from backtrail_cli.settings import load_settings
    from backtrail_cli.wiring import catalogue_with_default
    from backtrail_tools.mcp_server import mcp_server

    mcp_server(catalogue_with_default(load_settings(config), corpus)).run()
