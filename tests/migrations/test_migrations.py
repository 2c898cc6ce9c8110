from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from speechmill.errors import UsageError
from speechmill.store.database import Database
from speechmill.store.tables import FTS_TABLE, metadata
from speechmill.transcript.options import Options
from speechmill.transcript.result_options import ResultOptions
from speechmill_migrations.upgrade import upgrade


def test_migrations_give_the_declared_schema(database):
    with database.read() as connection:
        declared = {"include_name": lambda name, *_: not (name or "").startswith(FTS_TABLE)}
        context = MigrationContext.configure(connection, opts=declared)
        assert compare_metadata(context, metadata) == []
        checks = {check["name"] for check in inspect(connection).get_check_constraints("jobs")}
    assert checks == {"ck_jobs_finish", "ck_jobs_lease"}


def _upgrade(url):
    database = Database(url)
    upgrade(database)
    return inspect(database.engine).get_table_names()


def test_processes_can_migrate_at_once(database_url):
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        for names in pool.map(_upgrade, [database_url] * 3):
            assert set(names) >= set(metadata.tables)


def test_a_newer_database_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(UsageError, match="upgrade speechmill"):
        upgrade(database)


def test_result_keys_do_not_change_between_releases():
    """Users' stored transcripts are found by this key."""
    result_options = ResultOptions(
        model="openai/whisper-small", revision="abc", options=Options(language="EN-us")
    )
    assert result_options.content_key("ab" * 32) == "6d8ed39909dad60a7c6f973f5108207f"
