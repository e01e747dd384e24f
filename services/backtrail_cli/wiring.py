"""Embedded mode: the store, the tools and the model, all in this process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from backtrail.domains.domain import Domain
from backtrail.errors import InputError
from backtrail.llm.prompts import Prompts
from backtrail.llm.request import Backend
from backtrail.llm.server import Endpoint, connect
from backtrail.llm.transport import Transport
from backtrail.store.database import Database
from backtrail_cli.settings import Settings
from backtrail_cli.terminal import say, say_bad_records
from backtrail_reconstruction.jobs import PROMPTS as RECONSTRUCTION_PROMPTS
from backtrail_tools.catalogue import Catalogue
from backtrail_tools.index import Index
from backtrail_verification.jobs import PROMPTS as VERIFICATION_PROMPTS


def open_database(settings: Settings) -> closing[Database]:
    return closing(Database(_home(settings) / "backtrail.db"))


def open_catalogue(settings: Settings) -> Catalogue:
    return Catalogue(_home(settings) / "indexes")


def open_index(settings: Settings, corpus: Path, name: str | None = None) -> Index:
    """`corpus` is a file or the name of an index. With `name`, the file's index is given that name."""
    catalogue = open_catalogue(settings)
    index = catalogue.named_or_file(corpus) if name is None else catalogue.build(corpus, name)
    say_bad_records(index.manifest.bad_records, index.manifest.skipped)
    return index


def load_prompts(settings: Settings, domain: Domain) -> Prompts:
    shipped = (domain.prompts, RECONSTRUCTION_PROMPTS, VERIFICATION_PROMPTS)
    if settings.prompts is None:
        return Prompts(*shipped)
    if not settings.prompts.is_dir():
        raise InputError(f"setting prompts: {settings.prompts} is not a folder")
    if unknown := set(Prompts(settings.prompts).names()) - set(Prompts(*shipped).names()):
        raise InputError(f"{settings.prompts / min(unknown)}: no prompt has this name")
    return Prompts(settings.prompts, *shipped)


@asynccontextmanager
async def open_model(settings: Settings, slow_seconds: float | None = None) -> AsyncIterator[Transport]:
    async with _backend(settings) as backend:
        yield Transport(
            backend,
            max_in_flight=settings.llm_max_in_flight,
            slow_seconds=slow_seconds or settings.llm_timeout_seconds / 4,
            outage_seconds=settings.llm_outage_seconds,
        )


@asynccontextmanager
async def _backend(settings: Settings) -> AsyncIterator[Backend]:
    if settings.llm_base_url is not None:
        endpoint = Endpoint(
            base_url=settings.llm_base_url,
            model=settings.llm_model,
            api_key=settings.llm_api_key.get_secret_value() if settings.llm_api_key else None,
            revision=settings.llm_revision,
            context_tokens=settings.llm_context_tokens,
            send_seed=settings.llm_send_seed,
            timeout_seconds=settings.llm_timeout_seconds,
        )
        async with connect(endpoint) as server:
            yield server
        return

    from backtrail_inference.engine import SmallEngine
    from backtrail_inference.weights import default_model, load_weights

    weights = load_weights(settings.llm_model or default_model())
    say(f"Running {weights.name} on the {'GPU' if weights.model.device.type == 'cuda' else 'CPU'}.")
    with closing(SmallEngine(weights, settings.llm_context_tokens)) as engine:
        yield engine


def _home(settings: Settings) -> Path:
    # It holds the user's documents and every prompt made from them.
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return settings.home
