"""Random histories of an archive, through the command and a schedule, with kills at any write."""

import json
import os
import tempfile
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from speechmill.places.local import FileSink
from speechmill.store.database import Database
from tests.nights import MODELS, new_home

NAMES = st.sampled_from(["a.wav", "b.wav", "c.wav"])
FORMATS = ("json", "txt", "srt")
KILLS = st.sampled_from([None] * 12 + list(range(24)))  # how many writes come before it


class Killed(BaseException):
    pass


class Archive(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.clock, self.folder = count(10**9), Path(self.scratch.name)
        self.nights = new_home(self.folder)
        self.source = self.nights.source
        self.theirs = {}  # the bytes that a person has put among the outputs, by path
        self.told = set()  # the outputs that a report has said were kept
        self.nights.schedule()

    def teardown(self):
        self.nights.database.close()
        self.scratch.cleanup()

    @initialize()
    def begin(self):
        for name in ("a.wav", "b.wav"):
            self.add_or_replace(name, f"text{name[0]}")
        self.command(["txt"], None)

    @rule(name=NAMES, text=st.sampled_from(["texta", "textb", "textc", "textd"]))
    def add_or_replace(self, name, text):
        (self.source / name).write_text(text)
        self.touch(name)

    @rule(name=NAMES)
    def touch(self, name):
        with suppress(FileNotFoundError):
            os.utime(self.source / name, (next(self.clock),) * 2)

    @rule(name=NAMES, other=NAMES)
    def rename(self, name, other):
        with suppress(FileNotFoundError):
            (self.source / name).replace(self.source / other)

    @rule()
    def move_the_folder(self):
        self.source = self.source.rename(self.folder / f"in{next(self.clock)}")

    @rule(name=NAMES, suffix=st.sampled_from(FORMATS))
    def edit(self, name, suffix):
        path = self.nights.output / f"{name}.{suffix}"
        before = path.read_bytes() if path.exists() else b"foreign"
        self.theirs[path] = before + b" "  # after which a JSON still parses
        path.write_bytes(self.theirs[path])

    @rule(name=NAMES, suffix=st.sampled_from([*FORMATS, None]))
    def delete(self, name, suffix):
        path = self.nights.output / f"{name}.{suffix}" if suffix else self.source / name
        path.unlink(missing_ok=True)
        self.theirs.pop(path, None)

    @rule(name=NAMES, outputs=st.booleans())
    def forget(self, name, outputs):
        self.nights.forget(self.source / name, outputs=outputs)
        paths = [hit.source for text in "abcd" for hit in self.nights.hits(f"text{text}")]
        assert str(self.source / name) not in paths

    @rule()
    def new_home(self):
        self.nights.database.close()
        self.nights = self.nights.new_home()
        self.nights.schedule()

    @rule(formats=st.sampled_from([["txt"], ["txt", "srt"]]), kill=KILLS)
    def command(self, formats, kill):
        if report := self.survived(kill, lambda: self.nights.command(self.source, formats=formats)):
            self.check(report, ["json", *formats])
            heard = len(self.nights.heard)
            assert self.nights.command(self.source, formats=formats) == report
            assert len(self.nights.heard) == heard

    @rule(name=NAMES, kill=KILLS)
    def redo(self, name, kill):
        def run():
            return self.nights.command(path, model=MODELS[1], formats=[], redo=True)

        if (path := self.source / name).exists() and (report := self.survived(kill, run)):
            self.check(report, ["json"])
            if report[name].state == "succeeded":
                self.command(["txt"], None)
                said = self.nights.output / f"{name}.txt"
                assert said in self.told or said.read_text().isupper()

    @rule(kill=KILLS)
    def night(self, kill):
        def run():
            self.nights.change(batch={"source": str(self.source)})
            self.nights.begin()
            lines = {}
            for batch in self.nights.history():  # also those that a kill has left open
                lines |= {} if batch.is_finished else self.nights.jobs(self.nights.finish(batch.id))
            return {"lines": lines}

        if found := self.survived(kill, run):
            self.check(found["lines"], [])

    def survived(self, kill, run):
        writes = count()

        def mortal(method):
            def call(*arguments):
                if next(writes) == kill:
                    raise Killed
                return method(*arguments)

            return call

        with ExitStack() as stack, suppress(Killed):
            stack.enter_context(patch.object(FileSink, "commit", mortal(FileSink.commit)))
            stack.enter_context(patch.object(Database, "write", mortal(Database.write)))
            return run()
        self.nights.bury()
        return None

    def check(self, report, wanted):
        """Each output of a file that has succeeded says what the file does, or was told of."""
        for name, line in report.items():
            if line.notice:
                there = self.nights.output.glob(f"{name}.*")
                self.told |= {path for path in there if str(path) in line.notice.message}
        for source in self.source.iterdir() if not wanted else map(self.source.joinpath, report):
            if (line := report.get(source.name)) and line.state != "succeeded":
                assert line.error.code in ("output_conflict", "not_found", "superseded")
                continue
            text = source.read_text()
            assert len(self.nights.hits(text)) == 1
            for suffix in FORMATS:
                path = self.nights.output / f"{source.name}.{suffix}"
                assert path.exists() or suffix not in wanted
                if path.exists() and text not in _said(path):
                    assert path in self.told or path in self.theirs
                    assert not (wanted and suffix in wanted) or path in self.theirs or line.notice

    @invariant()
    def no_byte_of_a_person_s_is_lost(self):
        assert {path: path.read_bytes() for path in self.theirs} == self.theirs


def _said(path):
    with suppress(ValueError):
        return (
            json.loads(path.read_bytes())["text"].lower()
            if path.suffix == ".json"
            else path.read_text().lower()
        )
    return ""


pytestmark = pytest.mark.slow
TestArchive = Archive.TestCase
TestArchive.settings = settings(
    max_examples=int(os.environ.get("TEST_HISTORIES", 25)), stateful_step_count=25
)
