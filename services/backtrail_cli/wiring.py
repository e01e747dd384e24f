"""The parts that commands share: the store, the indexes, the prompts and the model."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from backtrail.domains.domain import Domain
from backtrail.domains.registry import domain_in, installed_domains
from backtrail.errors import InputError
from backtrail.jobs.aside import Aside
from backtrail.jobs.bell import Bell
from backtrail.llm.capacity import Capacity
from backtrail.llm.model import Journal, Model
from backtrail.llm.prompts import Prompts
from backtrail.llm.replicas import connect
from backtrail.llm.request import Backend
from backtrail.llm.server import Endpoint
from backtrail.llm.sharing import Once
from backtrail.llm.transport import Transport
from backtrail.store.database import Database
from backtrail.store.journal import StoredJournal
from backtrail_cli.progress import showing_indexing
from backtrail_cli.settings import Settings, secret
from backtrail_cli.terminal import say, say_bad_records
from backtrail_reconstruction.jobs import PROMPTS as RECONSTRUCTION_PROMPTS
from backtrail_tools.building import Recipe
from backtrail_tools.catalogue import Catalogue
from backtrail_tools.index import Index
from backtrail_verification.jobs import PROMPTS as VERIFICATION_PROMPTS
from backtrail_verification.judges import Panel

logger = logging.getLogger(__name__)

WORKER_PATIENCE_SECONDS = 60.0
"""A worker holds replies that are paid for, so it waits out a restart of the database. A request does not."""


class Parts:
    """What one process has one of. Each is opened when it is first needed."""

    def __init__(self, settings: Settings, patience_seconds: float = 5.0) -> None:
        self._settings = settings
        self._patience_seconds = patience_seconds
        self._stack = ExitStack()
        self._engines: dict[str | None, Backend] = {}
        self._nli = Once(partial(asyncio.to_thread, self._load_nli))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def database(self) -> Database:
        settings = self._settings
        location = settings.database_url or home(settings) / "backtrail.db"
        database = Database(location, secret(None, settings.database_password_file), self._patience_seconds)
        return self._stack.enter_context(closing(database))

    @cached_property
    def bell(self) -> Bell:
        if self._settings.redis_url is None:
            return Bell()
        from backtrail.jobs.broker import CeleryBell, redis_url

        return CeleryBell(redis_url(self._settings.redis_url, secret(None, self._settings.redis_password_file)))

    def aside(self) -> Aside:
        return self._stack.enter_context(closing(Aside()))

    @asynccontextmanager
    async def backend(self, settings: Settings) -> AsyncIterator[Backend]:
        """Of the model that these settings name, which may be another role's."""
        if settings.llm_base_url is None:
            yield self.engine(settings)
            return
        endpoint = Endpoint(
            base_url=settings.llm_base_url,
            model=settings.llm_model,
            api_key=secret(settings.llm_api_key, settings.llm_api_key_file),
            revision=settings.llm_revision,
            context_tokens=settings.llm_context_tokens,
            send_seed=settings.llm_send_seed,
            timeout_seconds=settings.llm_timeout_seconds,
        )
        async with connect(endpoint) as servers:
            yield servers

    def engine(self, settings: Settings) -> Backend:
        if settings.llm_model not in self._engines:
            from backtrail_inference.engine import SmallEngine
            from backtrail_inference.weights import default_model, load_weights

            weights = load_weights(settings.llm_model or default_model())
            logger.info("Running %s on the %s.", weights.name, "GPU" if weights.model.device.type == "cuda" else "CPU")
            engine = SmallEngine(weights, settings.llm_context_tokens)
            self._engines[settings.llm_model] = self._stack.enter_context(closing(engine))
        return self._engines[settings.llm_model]

    async def nli(self, journal: Journal) -> Model | None:
        """None if it is turned off, or torch is not installed."""
        if self._settings.nli_model.lower() == "off" or not (find_spec("torch") and find_spec("transformers")):
            return None
        return Model(await self._nli(), journal)

    def _load_nli(self) -> Transport:
        from backtrail_inference.nli import NliEngine

        return Transport(NliEngine(self._settings.nli_model))

    @asynccontextmanager
    async def panel(self, domain: Domain) -> AsyncIterator[Panel]:
        """For judging outside any batch."""
        async with self.backend(self._settings) as backend:
            model = Model(transport(self._settings, backend), StoredJournal(self.database))
            yield Panel(model, load_prompts(self._settings, domain), partial(self.nli, model.journal))


def ceiling(settings: Settings, backend: Backend) -> int:
    return min(settings.llm_max_in_flight, backend.info.max_in_flight)


def transport(
    settings: Settings, backend: Backend, slow_seconds: float | None = None, capacity: Capacity | None = None
) -> Transport:
    return Transport(
        backend,
        capacity=capacity or Capacity(ceiling(settings, backend)),
        slow_seconds=slow_seconds or settings.llm_timeout_seconds / 4,
        outage_seconds=settings.llm_outage_seconds,
    )


def open_catalogue(settings: Settings, default: str | None = None) -> Catalogue:
    return Catalogue(home(settings) / "indexes", default)


def catalogue_with_default(settings: Settings, corpus: Path | None) -> Catalogue:
    """A name stays a name, so that the default follows it to a new version."""
    if corpus is None or (not corpus.exists() and open_catalogue(settings).has(str(corpus))):
        return open_catalogue(settings, str(corpus) if corpus else None)
    return open_catalogue(settings, open_index(settings, [corpus]).version)


def open_index(settings: Settings, corpus: Sequence[Path], name: str | None = None) -> Index:
    """`corpus` is files, or the name of an index. With `name`, the files' index is given that name."""
    catalogue = open_catalogue(settings)
    with showing_indexing() as progress:
        if name is None:
            index = catalogue.named_or_files(corpus, corpus_recipe(settings), progress)
        else:
            index = catalogue.build(corpus, name, Recipe(reading=settings.reading, search=settings.search), progress)
    say_bad_records(index.manifest.bad_records, index.manifest.skipped)
    if count := index.manifest.uncitable:
        say(
            f"{count:,} ids hold a square bracket or a tag. They can be searched, but an agent cannot cite or see them."
        )
    return index


def corpus_recipe(settings: Settings) -> Recipe:
    """Beside artifacts, the columns that are named are theirs."""
    return Recipe(reading=settings.reading.model_copy(update={"columns": {}}), search=settings.search)


def registered_domains(settings: Settings) -> list[Domain]:
    return [domain_in(file) for file in settings.domains]


def load_prompts(settings: Settings, domain: Domain) -> Prompts:
    shipped = (*domain.prompts, RECONSTRUCTION_PROMPTS, VERIFICATION_PROMPTS)
    if settings.prompts is None:
        return Prompts(*shipped)
    if not settings.prompts.is_dir():
        raise InputError(f"setting prompts: {settings.prompts} is not a folder")
    known = {name for other in installed_domains() for name in Prompts(*other.prompts, *shipped).names()}
    if unknown := set(Prompts(settings.prompts).names()) - known:
        raise InputError(f"{settings.prompts / min(unknown)}: no prompt has this name")
    return Prompts(settings.prompts, *shipped)


def home(settings: Settings) -> Path:
    # It holds the user's documents and every prompt made from them.
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return settings.home
