import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import URL

from harness.kokoro import kokoro_folder
from harness.media import EXAMPLES, decode
from speechmill.store.database import Database
from speechmill_migrations.upgrade import upgrade
from speechmill_models.checkpoints import sources
from tests.nights import Nights

pytest_plugins = ["tests.commands", "tests.qwen", "tests.service"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# No test may ask the speaker model's real hub.
os.environ["MODELSCOPE_ENDPOINT"] = "http://127.0.0.1:9"
# Nor may one that forgets its dummy keys ask a cloud machine for real ones.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(10_000)  # as the command does


_SLOW_FIXTURES = {"browser", "kokoro", "postgres", "redis", "s3", "speaker_model", "speech_sets"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would scan all that the tests have imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI provides every server and data set, so a skip there means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("TEST_REQUIRE_ALL"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def tiny():
    return sources.find("openai/whisper-tiny")


@pytest.fixture(scope="session")
def small_parakeet(tmp_path_factory):
    from harness.random_models import SMALL_PARAKEET, parakeet

    parakeet(folder := tmp_path_factory.mktemp("parakeet"), 60, 40, **SMALL_PARAKEET)
    return sources.find(str(folder))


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
def speaker_model():
    if not (folder := os.environ.get("TEST_SPEAKER_MODEL")):
        pytest.skip("set TEST_SPEAKER_MODEL to the speaker model's folder; see docs/development.md")
    return Path(folder)


@pytest.fixture(scope="session")
def kokoro(tmp_path_factory):
    """A folder with the hub's model and the makers' voices."""
    if not (voices := os.environ.get("TEST_KOKORO_VOICES")):
        pytest.skip("set TEST_KOKORO_VOICES to a folder of its voices; see docs/development.md")
    return kokoro_folder(tmp_path_factory.mktemp("kokoro"), Path(voices))


@pytest.fixture(scope="session")
def listings():
    if not (folder := os.environ.get("TEST_CHECKPOINTS")):
        pytest.skip("set TEST_CHECKPOINTS to a folder of model listings; see docs/development.md")
    return Path(folder)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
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


@pytest.fixture
def nights(database, tmp_path):
    return Nights(database, tmp_path)
