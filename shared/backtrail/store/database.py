"""The database: migrated when it is opened, and used in short transactions off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Insert, Table, create_engine, event
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import DatabaseError, OperationalError

from backtrail.errors import StoreError

T = TypeVar("T")


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 60})
        event.listen(self._engine, "connect", _configure)
        # Taking the write lock at the start lets two processes queue, where an upgrade would fail at once.
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        try:
            with self._engine.begin() as connection:
                config = Config(attributes={"connection": connection})
                migrations = str(Path(__file__).with_name("migrations"))
                config.set_main_option("script_location", migrations.replace("%", "%%"))
                command.upgrade(config, "head")
        except CommandError as error:
            raise StoreError(f"{path} was written by a newer Backtrail; upgrade to open it") from error
        except DatabaseError as error:
            raise StoreError(f"{path}: {error.orig}") from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except OperationalError as error:
            raise StoreError(f"{self._path}: {error.orig}") from error

    async def run(self, work: Callable[[Connection], T]) -> T:
        def in_transaction() -> T:
            with self.transaction() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, in_transaction)

    def close(self) -> None:
        self._thread.shutdown()
        self._engine.dispose()


@cache
def insert_new(table: Table) -> Insert:
    """An insert that leaves existing rows alone, so that whatever makes it is safe to run twice."""
    return insert(table).on_conflict_do_nothing()


def _configure(connection: DBAPIConnection, _: object) -> None:
    connection.isolation_level = None
    cursor = connection.cursor()
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()
