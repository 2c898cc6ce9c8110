"""Servers and workers as real processes, each with a home folder of its own, like a machine."""

import json
import os

import httpx
from sqlalchemy import create_engine

from harness.forking import Forked
from harness.servers import free_ports
from harness.waiting import wait_until
from speechmill import Client


class Process(Forked):
    def __init__(self, module, arguments, log, environment, is_fresh):
        self.log = log
        with log.open("w") as file:
            super().__init__(
                module, arguments, log.parent, environment, *[file.fileno()] * 2, is_fresh=is_fresh
            )

    def events(self, name):
        lines = self.log.read_text().splitlines(keepends=True)
        records = [json.loads(line) for line in lines if line[0] == "{" and line[-1] == "\n"]
        return [record for record in records if record.get("event") == name]

    def wait_for(self, name):
        def said():
            has_ended, found = self.poll() is not None, self.events(name)
            assert found or not has_ended, self.log.read_text()
            return found

        wait_until(said)
        return self


class Cluster:
    is_fresh = False  # see Forked

    def __init__(self, folder, module="tests.standin", environment=None, **settings):
        self.folder, self.module, self.settings = folder, module, settings
        self.processes = []
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Client(self.url, settings.get("api_keys", "").split(",")[0] or None)
        self.http = httpx.Client(base_url=self.url, timeout=60)
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("SPEECHMILL_", "AWS_"))
        }
        ours = {"STANDIN_FOLDER": str(folder)}
        self.environment = inherited | ours | (environment or {})

    def start(self, *arguments, environment=None, **settings):
        name = f"{len(self.processes)}-{arguments[0]}"
        settings = {"home": self.folder / name} | self.settings | settings
        given = {f"SPEECHMILL_{key.upper()}": str(value) for key, value in settings.items()}
        everything = self.environment | given | (environment or {})
        self.processes.append(
            Process(self.module, arguments, self.folder / f"{name}.log", everything, self.is_fresh)
        )
        return self.processes[-1]

    def run(self, *arguments, status=0, **settings):
        process = self.start(*arguments, **settings)
        process.wait(240)
        printed = process.log.read_text()
        assert process.returncode == status, printed
        assert "Traceback" not in printed
        return printed

    def serve(self, *flags, **settings):
        process = self.start("serve", "--port", self.port, *flags, **settings)
        return process.wait_for("serving" if "--no-worker" in flags else "worker_ready")

    def worker(self, *flags, fault="", environment=None, **settings):
        environment = {"STANDIN_FAULT": fault} | (environment or {})
        return self.start("worker", *flags, environment=environment, **settings).wait_for(
            "worker_ready"
        )

    def sql(self, query):
        engine = create_engine(self.settings["database_url"])
        with engine.begin() as connection:
            result = connection.exec_driver_sql(query)
            rows = result.all() if result.returns_rows else None
        engine.dispose()
        return rows

    def windows_read(self):
        log = self.folder / "windows"
        return log.read_text().split() if log.exists() else []

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.client.close()
        self.http.close()

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.close()
        for process in self.processes:  # pytest shows this if the test has failed
            print(f"--- {process.log.name}\n{process.log.read_text()[-6000:]}")
