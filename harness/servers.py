"""Real PostgreSQL, Redis and SeaweedFS on loopback. Benchmarks use them too."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import boto3
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from sqlalchemy import URL, create_engine

from harness.waiting import wait_until

_TOOLS = Path(__file__).parent.parent / ".tools/bin"


def find_tool(name):
    return shutil.which(name, path=_TOOLS) or shutil.which(name)


def _candidate_ports():
    """Below those that the system hands out, which any socket may take while a server is down."""
    first = 12_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    for number in itertools.count(os.getpid()):
        yield first + number % 1000


_PORTS = _candidate_ports()


def free_ports(count):
    def is_free(port):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return True

    return list(itertools.islice(filter(is_free, _PORTS), count))


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Postgres:
    program = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    missing = "PostgreSQL's server programs are not installed"

    def __init__(self, durable=False):
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder = tempfile.mkdtemp()
        [port] = free_ports(1)
        self._options = f"-h 127.0.0.1 -p {port} -k '' {'' if durable else '-F'}"
        self._url = URL.create("postgresql+psycopg", "test", host="127.0.0.1", port=port)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()

    def start(self):
        self._run("pg_ctl", "-w", "-l", "log", "-o", self._options, "start")

    def kill(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def close(self):
        self.kill()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        engine = create_engine(self._url.set(database="postgres"), isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        engine.dispose()
        return self._url.set(database=name)

    def _run(self, program, *arguments):
        command = [Path(self.program).resolve().with_name(program), "-D", "data", *arguments]
        options = {"cwd": self._folder, "user": self._user, "stdout": subprocess.DEVNULL}
        subprocess.run(command, check=True, **options)


class Redis:
    program = shutil.which("redis-server")
    missing = "redis-server is not installed"

    def __init__(self, *flags):
        self._flags = flags
        [self._port] = free_ports(1)
        self.url = f"redis://127.0.0.1:{self._port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        command = [self.program, "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self.process = subprocess.Popen([*command, *self._flags], stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self._port))

    def kill(self):
        self.process.kill()
        self.process.wait()

    close = kill

    def num_messages(self):
        return sum(self.client.llen(key) for key in self.client.keys("speechmill.*"))


class Seaweed:
    program = find_tool("weed")
    missing = "SeaweedFS's weed is not installed; .ci/install shows how"

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp())
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": "dummy"}], "actions": may}
            for key, may in (
                ("dummy", ["Admin", "Read", "Write", "List"]),
                ("reader", ["Read", "List"]),
            )
        ]
        (self._folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [
            f"{p}.port{kind}" for p in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        flags = ports | {
            "dir": self._folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 1000,
            "s3": "true",
            "s3.port.iceberg": 0,
            "s3.config": self._folder / "s3.json",
        }
        command = [self.program, "server", *(f"-{name}={value}" for name, value in flags.items())]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, cwd=self._folder, **quiet)
        self.port = ports["s3.port"]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.client = boto3.Session("dummy", "dummy", region_name="us-east-1").client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            config=Config(
                retries={"max_attempts": 0}, request_checksum_calculation="when_required"
            ),
        )
        wait_until(self._takes_objects)

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def new_prefix(self):
        return f"s3://test/{uuid.uuid4().hex}"

    def put(self, uri, data):
        self.client.put_object(Bucket="test", Key=uri.removeprefix("s3://test/"), Body=data)

    def get(self, uri):
        return self.client.get_object(Bucket="test", Key=uri.removeprefix("s3://test/"))[
            "Body"
        ].read()

    def delete(self, uri):
        self.client.delete_object(Bucket="test", Key=uri.removeprefix("s3://test/"))

    def names(self, uri):
        prefix = uri.removeprefix("s3://test/") + "/"
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="test", Prefix=prefix)
        keys = (item["Key"] for page in pages for item in page.get("Contents", []))
        return sorted(key.removeprefix(prefix) for key in keys if not key.endswith("/"))

    def _takes_objects(self):
        assert self._process.poll() is None, "weed has exited"
        with suppress(BotoCoreError, ClientError):
            self.client.create_bucket(Bucket="test")
        with suppress(BotoCoreError, ClientError):
            self.put("s3://test/ready", b"yes")
            return True
