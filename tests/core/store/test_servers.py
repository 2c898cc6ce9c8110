"""PostgreSQL and Redis as organisations really run them."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from harness.servers import Redis, free_ports, is_listening
from harness.waiting import wait_until
from speechmill.errors import UsageError
from speechmill.queue.broker import check_redis
from speechmill.settings import Settings
from speechmill.store.database import OUTAGES, Database, database_url
from speechmill.store.jobs.transitions import Jobs
from speechmill_migrations.upgrade import upgrade
from tests.nights import Nights


def opened(url):
    upgrade(database := Database(database_url(Settings(database_url=str(url)))))
    return closing(database)


@pytest.fixture
def bouncer_url(postgres_url):
    if not (program := shutil.which("pgbouncer", path=f"{os.defpath}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    [port], user = free_ports(1), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres_url.port} user=test\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        )
        with subprocess.Popen([program, "-q", "ini"], cwd=folder, user=user) as process:
            try:
                wait_until(lambda: is_listening(port))
                yield postgres_url.set(port=port)
            finally:
                process.kill()


def test_work_goes_through_pgbouncer_with_its_timeouts(bouncer_url, tmp_path):
    with opened(bouncer_url) as database:
        (nights := Nights(database, tmp_path)).put("a.wav", "hello")
        assert nights.plain_batch().summary.succeeded == 1
        for connecting in (database.read, database.write):
            with connecting() as connection:
                assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "1min"


def test_of_several_hosts_one_that_answers_is_taken_and_a_read_only_one_is_an_outage(postgres_url):
    url, [dead] = postgres_url, free_ports(1)
    hosts = f"127.0.0.1:{dead},127.0.0.1:{url.port}"
    with opened(f"postgresql://test@{hosts}/{url.database}") as database:
        with database.write() as connection:  # the one in the pool, as after a failover
            connection.exec_driver_sql("SET default_transaction_read_only = on")
        with pytest.raises(OUTAGES, match="read-only"):
            Jobs(database).ping()
        Jobs(database).ping()


def test_a_redis_cluster_is_refused(redis, tmp_path):
    check_redis(redis.url)
    flags = (
        "--cluster-enabled",
        "yes",
        "--cluster-port",
        *map(str, free_ports(1)),
        "--dir",
        tmp_path,
    )
    with closing(Redis(*flags)) as cluster, pytest.raises(UsageError, match="Cluster"):
        check_redis(cluster.url)
