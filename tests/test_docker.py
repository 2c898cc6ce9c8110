"""What can be checked of docker/ without an engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from harness.servers import find_tool
from speechmill.settings import Settings
from speechmill.store.database import database_url
from speechmill_cli.main import app

DOCKER = Path(__file__).parent.parent / "docker"
SECRETS = "POSTGRES_PASSWORD", "REDIS_PASSWORD", "S3_PASSWORD", "SPEECHMILL_API_KEYS"


@pytest.fixture
def compose(tmp_path):
    if not (program := find_tool("docker-compose")):
        pytest.skip("docker-compose is not installed; .ci/install shows how")
    folder = shutil.copytree(DOCKER, tmp_path / "docker", ignore=lambda *_: [".env"])

    def configure(files, secrets=SECRETS):
        (folder / ".env").write_text("".join(f"{name}=dummy\n" for name in secrets))
        command = [program, *(f"--file={file}" for file in files), "config", "--format=json"]
        bare = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(command, cwd=folder, env=bare, capture_output=True, text=True)

    return configure


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "compose.gpu.yaml"]])
def test_compose_gives_commands_and_settings_that_speechmill_takes(compose, files):
    answer = compose(files)
    assert answer.returncode == 0, answer.stderr
    services = json.loads(answer.stdout)["services"]
    stages = re.findall(r"^FROM runtime AS (\w+)", (DOCKER / "Dockerfile").read_text(), re.M)
    for service in (services["api"], services["worker"]):
        name, *flags = service["command"]
        typer.main.get_command(app).commands[name].make_context(name, flags)
        ours = {k.removeprefix("SPEECHMILL_").lower(): v for k, v in service["environment"].items()}
        settings = Settings(**ours)
        assert (settings.recognizers[0], database_url(settings).host) == ("auto", "postgres")
        assert settings.broker_url
    built = [(s["image"], s["build"]["target"]) for s in services.values() if "build" in s]
    assert sorted(built) == sorted(
        {(s["image"], s["image"].partition(":")[2]) for s in map(services.get, ["api", "worker"])}
    )
    assert {target for _, target in built} <= set(stages)
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(compose, missing):
    answer = compose(["compose.yaml"], set(SECRETS) - {missing})
    assert answer.returncode != 0
    assert missing in answer.stderr


def test_the_bucket_script_can_run_twice(s3):
    for _ in range(2):
        command = [sys.executable, DOCKER / "buckets.py", "made"]
        subprocess.run(command, env=os.environ | s3.environment, check=True)
    assert "made" in [bucket["Name"] for bucket in s3.client.list_buckets()["Buckets"]]
