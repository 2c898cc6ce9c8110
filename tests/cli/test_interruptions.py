"""Real processes and real signals."""

import signal
import time
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from harness.media import EXAMPLES, SPOKEN, encode, tagged, word_errors
from harness.waiting import wait_until


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "in").mkdir()
    names = [f"{number:02}.mp3" for number in range(30)]
    for name in names:
        (tmp_path / "in" / name).write_bytes(tagged(EXAMPLES / "welcome.mp3", name))
    return names


def assert_complete(command, names):
    written = sorted(path.name for path in (command.folder / "out").iterdir())
    assert written == sorted(f"{name}.{suffix}" for name in names for suffix in ("json", "txt"))
    [text] = {command.json(f"out/{name}.json")["text"] for name in names}
    assert word_errors(SPOKEN["welcome.mp3"], text) < 0.15


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_after_a_signal_the_same_command_does_what_is_left(command, clips, number, status):
    # With so long a lease, a second run that waited for it would time out.
    settings = {"slots": "2", "lease_seconds": "3600"}
    process = command.start("in", "-o", "out", **settings)
    finished = "SELECT source, finished_at FROM jobs WHERE state = 'succeeded'"
    wait_until(lambda: command.sql(finished))
    process.send_signal(number)
    assert process.wait(20) == status
    before = command.sql(finished)
    assert len(before) < len(clips)
    if number != signal.SIGKILL:
        assert "Run the same command again" in process.communicate()[1]
        assert command.sql("SELECT count(*) FROM jobs WHERE state = 'running'") == [(0,)]

    assert f"30 succeeded ({len(before)} done already)" in command("in", "-o", "out", **settings)
    assert set(command.sql(finished)) > set(before)
    assert command.sql("SELECT sum(num_failures) FROM jobs") == [(0,)]
    assert_complete(command, clips)


def test_a_long_file_resumes_from_its_finished_windows(command, tmp_path, lighthouse):
    encode(tmp_path / "long.flac", np.tile(lighthouse, 6), "flac")
    process = command.start("long.flac", "-o", "out", slots="1")
    wait_until(lambda: len(command.sql("SELECT 1 FROM windows")) >= 2)
    process.kill()
    process.wait()
    # Mark the saved text: if it reaches the transcript, those windows were not read again.
    saved = command.sql("SELECT count(*) FROM windows WHERE reading LIKE '% keeper%'")[0][0]
    command.sql("UPDATE windows SET reading = replace(reading, ' keeper', ' KEEPER')")
    command("long.flac", "-o", "out")
    text = command.json("out/long.flac.json")["text"]
    assert text.count("KEEPER") >= saved > 0
    assert [text.count(word) for word in ("winter", "storm", "museum", "summer")] == [6] * 4
    assert command.sql("SELECT count(*) FROM windows") == [(0,)]


def test_two_commands_at_once_share_the_work(command, clips):
    command.environment["OMP_NUM_THREADS"] = "1"
    processes = [command.start("in", "-o", "out", slots="2") for _ in range(2)]
    for process in processes:
        printed, errors = process.communicate()
        assert (process.returncode, printed[:12]) == (0, "30 succeeded"), errors
    assert command.sql("SELECT count(*), max(attempt) FROM jobs") == [(30, 1)]
    assert_complete(command, clips)


def test_a_frozen_command_loses_its_jobs_and_does_no_harm_on_waking(command, clips):
    settings = {"slots": "2", "lease_seconds": "2"}
    frozen = command.start("in", "-o", "out", **settings)
    wait_until(lambda: command.sql("SELECT 1 FROM jobs WHERE state = 'running'"))
    # SQLite has one writer, so the freeze must not fall inside a write.
    with FileLock(command.folder / "home/speechmill.db.lock"):
        frozen.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{frozen.pid}/stat").read_text())
    command("in", "-o", "out", **settings)
    jobs = command.sql("SELECT * FROM jobs")
    assert command.sql("SELECT max(attempt) FROM jobs") == [(2,)]
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait(60) == 0
    assert command.sql("SELECT * FROM jobs") == jobs
    assert_complete(command, clips)


def test_a_suspended_command_holds_no_lock_and_no_job(command, clips):
    settings = {"slots": "2", "lease_seconds": "3600"}
    suspended = command.start("in", "-o", "out", **settings)
    wait_until(lambda: command.sql("SELECT 1 FROM jobs WHERE state = 'running'"))
    with FileLock(command.folder / "home/speechmill.db.lock"):  # so that it is about to write
        time.sleep(2.5)
        suspended.send_signal(signal.SIGTSTP)
    wait_until(lambda: ") T " in Path(f"/proc/{suspended.pid}/stat").read_text())
    assert command.sql("SELECT count(*) FROM jobs WHERE state = 'running'") == [(0,)]
    command("in", "-o", "out", **settings)
    suspended.send_signal(signal.SIGCONT)
    assert "waiting for another speechmill process" in suspended.communicate()[1]
    assert suspended.returncode == 0
    assert_complete(command, clips)


def test_a_command_that_exits_with_2_leaves_no_running_batch(command, clips):
    command("in", "-o", "out", "--device", "cuda:9", status=2)
    assert command.sql("SELECT state FROM batches") == [("failed",)]
    assert "30 succeeded" in command("in", "-o", "out")


def test_a_source_that_changes_after_the_listing_is_taken_as_it_then_is(command, clips, tmp_path):
    process = command.start("in", "-o", "out", "--report", "r.jsonl", slots="1")
    wait_until(lambda: command.sql("SELECT 1 FROM batches WHERE state = 'running'"))
    (tmp_path / "in" / clips.pop()).unlink()
    (tmp_path / "in" / clips[-1]).touch()
    assert process.wait() == 1
    codes = [line["error"]["code"] for line in command.lines("r.jsonl") if line["error"]]
    assert codes == ["not_found"]
    assert "29 succeeded (29 done already), 0 failed" in command("in", "-o", "out")
    assert_complete(command, clips)


def test_kills_from_outside_do_not_condemn_a_file(command, tmp_path):
    def attempts():
        return command.sql("SELECT attempt FROM jobs WHERE state = 'running'")

    arguments = str(EXAMPLES / "talks/lighthouse.m4a"), "-o", "out"
    process = command.start(*arguments)
    wait_until(attempts)
    process.kill()
    process.wait()
    command.sql("UPDATE jobs SET num_losses = 4")  # so this kill was the fifth
    assert "1 succeeded" in command(*arguments)
