"""Each guide's `sh` and `python` blocks, run in order in one shell, as its reader would."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from harness.media import EXAMPLES, RATE, SPOKEN, decode, encode, word_errors
from harness.servers import free_ports
from harness.waiting import wait_until
from tests.commands import Command

pytestmark = pytest.mark.slow

GUIDES = Path(__file__).parent.parent / "docs/guides"


class Reader:
    """Follows a guide in a shell whose variables and background processes outlast each block."""

    def __init__(self, folder, model):
        self.folder, self.command = folder, Command(folder, model)
        self.blocks, self.num_started = [], 0
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.scratch = folder / ".blocks"
        self.scratch.mkdir()
        inherited = {k: v for k, v in self.command.environment.items() if not k.startswith("AWS_")}
        ours = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "SPEECHMILL_SERVER_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.shell = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            cwd=folder,
            env=inherited | ours,
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,  # so that its process group holds only what the guide started
        )
        self._type("trap : INT; trap 'last_failure=$?' ERR")

    def open(self, name, replacing=None):
        """`replacing` gives the test's own value for each one that a reader must supply."""
        text = (GUIDES / name).read_text()
        for shown, ours in (replacing or {}).items():
            assert shown in text
            text = text.replace(shown, ours)
        text = text.replace(":8000", f":{self.port}").replace("--port 8000", f"--port {self.port}")
        fences = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
        assert {fence.info for fence in fences} <= {"sh", "python", "text"}
        self.blocks = [fence for fence in fences if fence.info != "text"]
        assert not any(".example" in block.content for block in self.blocks)

    def run(self, words, status=0, interrupt_when=None):
        """Run the blocks up to the next that has these words, and return what that one printed."""
        while words not in self.blocks[0].content:
            self._run_next()
        return self._run_next(status, interrupt_when)

    def finish(self):
        while self.blocks:
            self._run_next()

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()

    def text(self, name):
        return (self.folder / name).read_text()

    def report(self):
        rows = csv.DictReader(self.text("report.csv").splitlines())
        return {Path(row["source"]).name: row for row in rows}

    def _run_next(self, status=0, interrupt_when=None):
        block = self.blocks.pop(0)
        self.num_started += 1
        code, log, end = (self.scratch / f"{self.num_started}.{e}" for e in ("in", "log", "end"))
        code.write_text(block.content)
        runner = "source" if block.info == "sh" else "python"
        self._type(
            f"last_failure=0; {runner} '{code}' < /dev/null > '{log}' 2>&1; "
            f"echo $last_failure > '{end}'"
        )

        def has_ended():
            assert self.shell.poll() is None, log.read_text()
            return end.exists() and end.read_text()

        if interrupt_when:
            wait_until(lambda: has_ended() or interrupt_when())
            os.killpg(self.shell.pid, signal.SIGINT)
        wait_until(has_ended)
        printed = log.read_text()
        print(f"$ {block.content}{printed}")  # pytest shows this if the test fails
        assert int(end.read_text()) == status
        assert "Traceback" not in printed
        return printed

    def _type(self, line):
        print(line, file=self.shell.stdin, flush=True)


@pytest.fixture
def reader(tmp_path, tiny):
    reader = Reader(tmp_path, tiny.name)
    yield reader
    reader.close()
    for log in tmp_path.glob("*.log"):
        print(f"--- {log.name}\n{log.read_text()[-4000:]}")


def copy_examples(folder):
    return shutil.copytree(EXAMPLES, folder, ignore=shutil.ignore_patterns("*.md", "*.jsonl"))


def says(name, text):
    return word_errors(SPOKEN[name], text) < 0.2


def test_every_guide_has_a_test():
    assert all(f"test_{guide.stem}" in globals() for guide in GUIDES.glob("*.md"))


def test_archive(reader, tiny, welcome):
    recordings = copy_examples(reader.folder / "recordings")
    (recordings / "broken.mp3").touch()
    (recordings / "notes.txt").write_text("Recorded in the spring.\n")
    noise = np.random.default_rng(0).normal(0, 2 * welcome.std(), len(welcome))
    encode(recordings / "street.wav", (welcome + noise) / 4)
    reader.open("archive.md", {"openai/whisper-large-v3": tiny.name})

    assert "Would transcribe 4 files" in reader.run("--dry-run")
    assert not (reader.folder / "transcripts").exists()

    running = "SELECT 1 FROM jobs WHERE state = 'running'"
    reader.run("--report", status=130, interrupt_when=lambda: reader.command.sql(running))
    printed = reader.run("--report", status=1)
    assert "Listen first: recordings/street.wav" in printed
    assert "1 failed, 1 skipped as not media" in printed
    assert says("welcome.mp3", reader.run("cat transcripts"))
    assert "-->" in reader.text("transcripts/talks/lighthouse.m4a.srt")

    report = reader.report()
    assert report["broken.mp3"]["error_code"] == "empty_file"
    assert report["notes.txt"]["state"] == "skipped"
    assert report["street.wav"]["rank"] == "1"

    assert "4 succeeded (3 done already)" in reader.run("--doubt-over", status=1)
    assert reader.command.json("transcripts/street.wav.json")["outputs"]["redone"]
    assert "recordings/talks/lighthouse.m4a  0:00:1" in reader.run("search")
    reader.finish()


def test_nightly(reader):
    (reader.folder / "recordings").mkdir()
    shutil.copy(EXAMPLES / "welcome.mp3", reader.folder / "recordings")
    shutil.copy(EXAMPLES / "voicemail.opus", reader.folder)
    shutil.copy(EXAMPLES / "talks/lighthouse.m4a", reader.folder)
    # timeout would otherwise leave the shell's process group, and outlive a failed test.
    reader.open("nightly.md", {"timeout 5h": "timeout --foreground 5h"})

    assert "1 succeeded" in reader.run("./nightly.sh")
    assert "2 succeeded (1 done already)" in reader.run("./nightly.sh")
    assert [row["state"] for row in reader.report().values()] == ["succeeded"] * 2

    assert "finished" in reader.run("schedules runs")
    listed = reader.command("runs", "recordings", "--json", name="schedules", server_url=reader.url)
    summary = json.loads(listed)["summary"]
    assert (summary["new"], summary["succeeded"]) == (1, 1)
    assert summary["skipped_because"]["unchanged"] == 2
    assert says("talks/lighthouse.m4a", reader.text("transcripts/lighthouse.m4a.txt"))
    reader.finish()


def test_program(reader):
    copy_examples(reader.folder / "recordings")
    reader.open("program.md")

    assert reader.run("?wait=") == "succeeded\n"
    subtitles = reader.run("format=srt")
    assert subtitles.startswith("1\n00:00:0")
    assert "Welcome to the archive" in subtitles
    assert "library" in reader.run("client.transcribe").lower()
    assert reader.run("submit_batch") == "finished: 3 succeeded, 0 failed\n"
    for name in SPOKEN:
        assert says(name, reader.text(f"transcripts/{name}.txt"))
    assert says("welcome.mp3", reader.run("OpenAI"))
    reader.finish()


def test_cluster(reader, postgres_url, redis, s3):
    prefix = s3.new_prefix()
    for name in SPOKEN:
        s3.put(f"{prefix}/recordings/{name}", (EXAMPLES / name).read_bytes())
    database = postgres_url.set(drivername="postgresql")
    ours = {
        "postgresql://speechmill:PASSWORD@db.example/speechmill": str(database),
        "redis://redis.example:6379/0": redis.url,
        "https://s3.example": s3.environment["AWS_ENDPOINT_URL"],
        "YOUR_KEY": s3.environment["AWS_ACCESS_KEY_ID"],
        "YOUR_SECRET": s3.environment["AWS_SECRET_ACCESS_KEY"],
        "s3://speech": prefix,
    }
    reader.open("cluster.md", ours)

    reader.run("speechmill worker ")
    logs = [reader.folder / f"worker-{number}.log" for number in (1, 2)]
    wait_until(lambda: all(log.exists() and "worker_ready" in log.read_text() for log in logs))
    assert reader.run("speechmill workers").count("whisper-tiny") == 2

    reader.run("batches create")
    for name in SPOKEN:
        assert says(name, s3.get(f"{prefix}/transcripts/{name}.txt").decode())
    assert f"{prefix}/recordings/talks/lighthouse.m4a" in reader.run("search")
    assert reader.run("kill $first").count("whisper-tiny") == 1
    reader.finish()


def test_audiobook(reader, kokoro):
    reader.open("audiobook.md", {"--model kokoro": f"--model {kokoro}"})

    assert "af_heart" in reader.run("voices")
    assert "1 succeeded" in reader.run("synthesize")
    first = reader.command.json("audio/ferry.md.json")
    samples, _decoder = decode(reader.folder / "audio/ferry.md.m4b")
    assert len(samples) / RATE == pytest.approx(first["duration"], abs=0.2)
    assert "It has room for 12 cars." in reader.text("audio/ferry.md.srt")
    assert [row["warnings"] for row in reader.report().values()] == [""]
    assert "The Orchard\nSiobhan planted it in nineteen forty-eight." in reader.run("spoken")

    assert "1 succeeded" in reader.run("synthesize")
    second = reader.command.json("audio/ferry.md.json")
    assert second["segments"][:4] == first["segments"][:4]
    assert second["segments"][4]["spoken"].startswith("Shiv-awn")
    assert "apples" in second["segments"][-1]["heard"]
