"""The real command, in a process of its own."""

import json
import os
import sqlite3
import tempfile
from contextlib import closing

import pytest

from harness.forking import Forked


class Process(Forked):
    def __init__(self, arguments, folder, environment, stderr):
        self._files = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        out, errors = (file.fileno() for file in self._files)
        super().__init__("speechmill_cli", arguments, folder, environment, out, stderr or errors)

    def communicate(self):
        self.wait()
        with self._files[0] as out, self._files[1] as errors:
            out.seek(0)
            errors.seek(0)
            return out.read(), errors.read()


class Command:
    """The real command in a process of its own, with whisper-tiny and a home in `folder`."""

    def __init__(self, folder, model):
        self.folder = folder
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHMILL_")}
        self.environment |= {"SPEECHMILL_HOME": str(folder / "home"), "SPEECHMILL_MODEL": model}
        self.processes = []

    def start(self, *arguments, name="transcribe", stderr=None, environment=(), **settings):
        settings = {f"SPEECHMILL_{name.upper()}": value for name, value in settings.items()}
        everything = self.environment | settings | dict(environment)
        self.processes.append(Process([name, *arguments], self.folder, everything, stderr))
        return self.processes[-1]

    def __call__(self, *arguments, status=0, **settings):
        process = self.start(*arguments, **settings)
        printed = "".join(process.communicate())
        assert process.returncode == status, printed
        assert "Traceback" not in printed
        return printed

    def json(self, name):
        return json.loads((self.folder / name).read_bytes())

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def sql(self, query):
        try:
            file = self.folder / "home/speechmill.db"
            with closing(sqlite3.connect(file, isolation_level=None)) as connection:
                return connection.execute(query).fetchall()
        except sqlite3.OperationalError:  # not made yet
            return []


@pytest.fixture
def command(tmp_path, tiny):
    command = Command(tmp_path, tiny.name)
    yield command
    for process in command.processes:
        process.kill()
        process.wait()
