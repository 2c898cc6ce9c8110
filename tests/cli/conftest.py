import json
import sqlite3
from contextlib import closing

import pytest

from harness.cluster import Cluster


class Console(Cluster):
    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.folder / name).read_bytes()

    def json(self, name):
        return json.loads(self.read(name))

    def report(self):
        lines = map(json.loads, self.read("r.jsonl").splitlines())
        return {line["source"].rpartition("/")[2]: line for line in lines}

    def stored(self):
        return sorted(p for p in (self.folder / "home/results").rglob("*") if p.is_file())

    def query(self, sql):
        with closing(sqlite3.connect(self.folder / "home/speechmill.db")) as connection:
            return connection.execute(sql).fetchall()


@pytest.fixture
def console(tmp_path):
    with Console(tmp_path, "speechmill_cli", home=tmp_path / "home") as made:
        yield made
