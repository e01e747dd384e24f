import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backtrail.errors import StoreError
from backtrail.store.database import Database
from backtrail.store.tables import metadata


def test_the_migrations_build_the_tables_that_the_code_uses(database):
    with database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_store_from_a_later_release_is_left_alone(tmp_path):
    Database(tmp_path / "store.db").close()
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(StoreError, match="newer Backtrail"):
        Database(tmp_path / "store.db")


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "store.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"store\.db"):
        Database(tmp_path / "store.db")
