"""The `backtrail teacher` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.arguments import AsJson, BaseUrl, ConfigFile, ModelName, PolicyName

if TYPE_CHECKING:
    from backtrail_cli.settings import Settings

app = typer.Typer(help="The EviBack teacher, without a server.", no_args_is_help=True, rich_markup_mode=None)

GroupsFile = Annotated[Path, typer.Argument(metavar="FILE", help="Groups of rollouts: JSONL, or a request's JSON.")]
TrustText = Annotated[
    bool, typer.Option("--trust-text", help="Take evidence blocks in text without spans as the environment's.")
]


def teacher_settings(config: Path | None, model: str | None, base_url: str | None, policy: str | None) -> "Settings":
    """Also sends the teacher's log to standard error."""
    from backtrail_cli.logs import log_plainly
    from backtrail_cli.settings import load_settings

    log_plainly()
    return load_settings(config, teacher_policy=policy).for_teacher(model, base_url)


@app.command()
def score(
    file: GroupsFile,
    corpus: Annotated[Path | None, typer.Option(help="Check flat text's evidence in this file or named index.")] = None,
    trust_text: TrustText = False,
    model: ModelName = None,
    base_url: BaseUrl = None,
    policy: PolicyName = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Give each rollout its reward and advantage."""
    import asyncio

    from backtrail_cli.teacher import score_file

    settings = teacher_settings(config, model, base_url, policy)
    raise typer.Exit(0 if asyncio.run(score_file(settings, file, corpus, trust_text, as_json)) else 1)


@app.command()
def calibrate(
    file: GroupsFile,
    trust_text: TrustText = False,
    model: ModelName = None,
    base_url: BaseUrl = None,
    policy: PolicyName = None,
    config: ConfigFile = None,
) -> None:
    """Set a policy's threshold for this model on your own rollouts, and freeze it."""
    import asyncio

    from backtrail_cli.teacher import calibrate_on_file

    settings = teacher_settings(config, model, base_url, policy)
    raise typer.Exit(0 if asyncio.run(calibrate_on_file(settings, file, trust_text)) else 1)
