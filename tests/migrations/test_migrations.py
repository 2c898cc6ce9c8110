import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, select

from speechmill.errors import UsageError
from speechmill.places.storage import Storage
from speechmill.settings import Settings
from speechmill.store.database import Database
from speechmill.store.doubts import score_earlier
from speechmill.store.reader import Reader
from speechmill.store.results.ledger import Ledger
from speechmill.store.search.hits import Search
from speechmill.store.search.indexing import Index
from speechmill.store.tables import FTS_TABLE, metadata
from speechmill.transcript.doubt import doubt_of
from speechmill.transcript.options import Options, ResultOptions
from speechmill_migrations.upgrade import upgrade
from tests.migrations.released import insert_rows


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
    assert result_options.result_key("file:///a.mp3", "1-2") == "05ff41ede95a4dd10689c4af3cfcaa55"


def restore(database, revision, home):
    """What that release left after a command, or also a batch and an upload. Returns its rows."""
    saved = (Path(__file__).parent / f"stores/{revision}.jsonl").read_text().splitlines()
    rows = []
    for line in map(json.loads, saved):
        if "table" in line:
            rows.append((line["table"], line["row"]))
        else:
            (home / line["key"]).parent.mkdir(parents=True, exist_ok=True)
            (home / line["key"]).write_text(json.dumps(line["transcript"]))
    insert_rows(database, revision, rows)
    return rows


def test_the_first_release_s_store_opens_whole_and_can_be_searched(database_url, tmp_path):
    database, storage = Database(database_url), Storage.of(Settings(home=tmp_path))
    rows = restore(database, "0001", tmp_path)
    upgrade(database)
    with database.read() as connection:
        for table, row in rows:
            if table == "deliveries":
                [held] = Ledger(database).find([row["destination_key"]]).values()
                assert (held.result_key, sorted(held.files)) == (row["result_key"], row["formats"])
                continue
            now = connection.execute(select(*metadata.tables[table].c[tuple(row)])).mappings()
            assert row in list(now)
    batch, _command = Reader(database).newest_batches(None, None, 9, ())
    assert (batch.summary.new, batch.summary.failed, batch.metadata) == (3, 1, {"mine": 1})

    search = Search(database)
    assert search.find("archive").notice.code == "indexing"
    assert [Index(database).add_earlier(storage) for _ in range(2)] == [True, False]
    page = search.find("archive")
    assert [hit.source for hit in page.items] == ["upload:welcome.mp3", "/archive/in/welcome.mp3"]
    assert page.notice is None
    assert len(search.find("archive", batch_id=batch.id).items) == 1
    assert len(search.find("old lighthouse").items) == 1
    database.close()


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_earlier_transcripts_are_ranked_from_storage(database_url, tmp_path, revision):
    database, storage = Database(database_url), Storage.of(Settings(home=tmp_path))
    rows = restore(database, revision, tmp_path)
    upgrade(database)
    keys = {row["result_key"]: row["storage_key"] for table, row in rows if table == "results"}
    done = [row for table, row in rows if table == "jobs" and row["state"] == "succeeded"]
    reader = Reader(database)
    assert {reader.job(job["id"]).doubt for job in done} == {None}
    expected = {key: doubt_of(storage.load(storage_key)) for key, storage_key in keys.items()}
    lost = done[0]["result_key"]
    storage.delete(keys[lost])

    assert [score_earlier(database, storage) for _ in range(2)] == [True, False]
    for job in done:
        doubt = reader.job(job["id"]).doubt
        assert doubt == (0 if job["result_key"] == lost else expected[job["result_key"]])
    assert len(set(expected.values())) > 1
    database.close()
