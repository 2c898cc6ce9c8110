import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import URL, create_engine

from speechmill.store.database import Database
from speechmill_migrations.upgrade import upgrade
from speechmill_models import checkpoint
from tests.media import EXAMPLES, decode

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI provides every server and data set, so a skip there means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("TEST_REQUIRE_ALL"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def tiny():
    return checkpoint.find("openai/whisper-tiny")


@pytest.fixture(scope="session")
def welcome():
    return decode(EXAMPLES / "welcome.mp3")[0]


@pytest.fixture(scope="session")
def lighthouse():
    return decode(EXAMPLES / "talks/lighthouse.m4a")[0]


@pytest.fixture(scope="session")
def speech_sets():
    if not (folder := os.environ.get("TEST_SPEECH_SETS")):
        pytest.skip("set TEST_SPEECH_SETS to a folder of speech sets; see docs/development.md")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres_server():
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not initdb:
        pytest.skip("PostgreSQL's server programs are not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        yield URL.create("postgresql+psycopg", "test", host="127.0.0.1", port=port)
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres_url(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    engine = create_engine(postgres_server.set(database="postgres"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return postgres_server.set(database=name)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return URL.create("sqlite", database=str(tmp_path / "jobs.db"))
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    upgrade(database)
    yield database
    database.close()
