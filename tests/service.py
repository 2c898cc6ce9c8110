"""Fixtures of a service on PostgreSQL, Redis and S3."""

from contextlib import closing

import numpy as np
import pytest

from harness.cluster import Cluster
from harness.media import EXAMPLES, encode, tagged
from harness.servers import Postgres, Redis, Seaweed

WELCOME = EXAMPLES / "welcome.mp3"


@pytest.fixture
def redis():
    yield from started(Redis)


@pytest.fixture(scope="session")
def long_file(tmp_path_factory, lighthouse):
    """Five minutes, in which no two windows are the same."""
    audio = np.concatenate([lighthouse * (1 - number / 20) for number in range(8)])
    return encode(tmp_path_factory.mktemp("media") / "long.wav", audio)


@pytest.fixture
def cluster(tmp_path, tiny, postgres_url, redis, s3, long_file):
    """No process yet, but the settings of a service on PostgreSQL, Redis and S3."""
    prefix = s3.new_prefix()
    made = Cluster(
        tmp_path,
        environment=s3.environment,
        model=tiny.name,
        database_url=postgres_url,
        broker_url=redis.url,
        storage_url=f"{prefix}/store",
        allowed_roots=f"{tmp_path},{EXAMPLES},{long_file.parent},{prefix}/in,{prefix}/out",
        lease_seconds=3,
    )
    made.prefix = prefix
    with made:
        yield made


def copies(folder, names):
    """The same sound in files whose bytes differ, so that each needs the model."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(tagged(WELCOME, folder / name))
    return folder


def counts(batch):
    return {state: number for state, number in batch.counts if number}


def started(kind):
    if not kind.program:
        pytest.skip(kind.missing)
    try:
        server = kind()
    except AssertionError:  # on a busy machine, SeaweedFS now and then exits as it starts
        server = kind()
    with closing(server):
        yield server


@pytest.fixture(scope="session")
def postgres():
    yield from started(Postgres)


@pytest.fixture(scope="session")
def s3():
    yield from started(Seaweed)


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
