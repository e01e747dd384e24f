from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backtrail.errors import InputError, StoreError
from backtrail.store.database import Database
from backtrail.store.tables import metadata
from deploy.compose import free_port
from tests.support.cluster import new_database


def test_the_migrations_build_the_tables_that_the_code_uses(database):
    assert database.read_now(lambda c: compare_metadata(MigrationContext.configure(c), metadata)) == []


def test_sqlite_is_in_wal_mode(tmp_path):
    with closing(Database(tmp_path / "store.db")) as database:
        assert database.read_now(lambda c: c.exec_driver_sql("PRAGMA journal_mode").scalar()) == "wal"


def test_a_store_from_a_later_release_is_left_alone(database, database_url):
    database.write_now(lambda c: c.exec_driver_sql("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(StoreError, match="newer Backtrail"):
        Database(database_url)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "store.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"store\.db"):
        Database(tmp_path / "store.db")


@pytest.mark.parametrize(
    "url", ["postgresql://u:hunter2@127.0.0.1:{}/d", "postgres://u:a@hunter2@127.0.0.1:{}/d", "hunter2"]
)
def test_no_error_shows_the_password(url):
    with pytest.raises((StoreError, InputError)) as error:
        Database(url.format(free_port()), patience_seconds=0)
    assert "hunter2" not in str(error.value)


def test_work_whose_connection_is_cut_is_done_again(postgres):
    tries = []

    def work(connection):
        tries.append(1)
        if len(tries) == 1:
            connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")
        return connection.exec_driver_sql("SELECT 7").scalar()

    with closing(Database(new_database(postgres))) as database:
        assert (database.write_now(work), len(tries)) == (7, 2)
