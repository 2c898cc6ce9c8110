"""Leases and attempts on a real store, with a function in the model's place."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.records import (
    RESULT_OPTIONS,
    claim_next,
    due,
    entry,
    list_batch,
    report,
    states,
    transcript,
)
from harness.waiting import wait_until
from speechmill.errors import ErrorCode, JobError
from speechmill.outputs.policy import Requirement
from speechmill.places.local import draft_path, version_of
from speechmill.places.storage import Storage
from speechmill.settings import Settings
from speechmill.store.batches.commands import Commands
from speechmill.store.jobs.transitions import SUSPECT_LOSSES, Jobs, LeaseLostError
from speechmill_worker.context import JobContext
from speechmill_worker.periodic import Reaper
from speechmill_worker.runtime.attempt import Attempts
from speechmill_worker.runtime.leases import Leases
from speechmill_worker.runtime.worker import Worker


class Model:
    num_threads, device, failure, times_words = 4, "none", None, False

    def __init__(self, transcribe):
        self.run = lambda lease, _result_options, _file: transcribe(lease)

    def result_options(self, _options, _places):
        return RESULT_OPTIONS

    def requirement(self, _options, policy, asked_at, _places):
        return Requirement.of_result_options(RESULT_OPTIONS, policy, asked_at)


def listed(folder, name, content="1"):
    if not (path := folder / name).exists() or path.read_text() != content:
        path.write_text(content)
    output = (folder / "out").as_uri()
    return entry(name, version_of(path.stat()), folder=folder.as_uri(), output=output)


def attempts_on(database, storage):
    return Attempts(database, storage, Jobs(database))


@pytest.fixture
def attempt(database, tmp_path):
    """List one file and make one attempt at it."""

    def run(transcribe, key="command", content="1", formats=("json", "txt")):
        batch = list_batch(database, [listed(tmp_path, "a", content)], key, formats)
        storage = Storage.of(Settings(home=tmp_path / "home"))
        lease = JobContext(claim_next(database, batch), lambda: 0)
        attempts_on(database, storage).run(lease, Model(transcribe))
        return report(database, batch)[0]

    return run


def saying(text):
    return lambda _lease: transcript(text)


def test_a_worker_that_lost_its_job_leaves_nothing_behind(database, attempt, tmp_path):
    def overtaken(_lease):
        Jobs(database).reap_worker("worker")
        attempt(saying("fresh"))
        return transcript("stale")

    assert attempt(overtaken).state == "succeeded"
    assert (tmp_path / "out/a.txt").read_text() == "fresh\n"
    assert len(list(tmp_path.glob("home/results/*/*"))) == 1


def test_a_transcript_survives_a_failed_write(attempt, tmp_path):
    (tmp_path / "out").touch()
    outcome = attempt(saying("once"))
    assert (outcome.state, outcome.error.code) == ("queued", "write_failed")
    assert "out/a.txt: Not a directory" in outcome.error.message
    (tmp_path / "out").unlink()
    assert attempt(saying("twice"), key="later").state == "succeeded"
    assert (tmp_path / "out/a.txt").read_text() == "once\n"


def test_a_stored_transcript_is_not_given_for_a_source_that_was_replaced(
    database, attempt, tmp_path
):
    attempt(saying("old"))
    batch = list_batch(database, [listed(tmp_path, "a")], key="later")
    (tmp_path / "a").write_text("replaced after the listing")
    attempts = attempts_on(database, Storage.of(Settings(home=tmp_path / "home")))
    attempts.run(JobContext(claim_next(database, batch), lambda: 0), Model(saying("new")))
    assert (tmp_path / "out/a.txt").read_text() == "new\n"


def test_a_transcript_lost_from_storage_is_made_again(attempt, tmp_path):
    attempt(saying("first"))
    shutil.rmtree(tmp_path / "home")
    shutil.rmtree(tmp_path / "out")
    assert attempt(saying("again")).state == "succeeded"
    assert (tmp_path / "out/a.txt").read_text() == "again\n"


def test_the_draft_of_a_killed_attempt_is_removed(database, attempt, tmp_path):
    def killed(lease):
        (tmp_path / "out").mkdir()
        draft_path(tmp_path / "out/a", f"{lease.claim.job_id}-1").touch()
        Jobs(database).reap_worker("worker")
        raise LeaseLostError

    attempt(killed)
    attempt(saying("whole"))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.json", "a.txt"]


@pytest.mark.parametrize("name", ["a", "renamed over it"])
def test_a_source_that_changes_while_it_is_read_is_read_again(attempt, tmp_path, name):
    def overwritten(_lease):
        (tmp_path / name).write_text("longer")
        (tmp_path / name).replace(tmp_path / "a")
        return transcript("torn")

    outcome = attempt(overwritten)
    assert (outcome.state, outcome.error.code) == ("queued", "source_changed")
    assert not (tmp_path / "out").exists()


def test_a_lease_is_renewed_only_while_its_job_moves(database):
    jobs, clock = Jobs(database), [0]
    batch = list_batch(database, [entry("a"), entry("b")])
    leases = Leases(jobs, "worker", lease_seconds=60, stall_seconds=600, clock=lambda: clock[0])
    first, second = due(database, batch, 2)
    with leases.hold(first) as moving:
        for mark in range(SUSPECT_LOSSES):
            with leases.hold(second) as stuck:
                stuck.note_progress(7)
                jobs.renew([moving.claim.ticket, stuck.claim.ticket], lease_seconds=-1)
                clock[0] += 601
                moving.note_progress(mark)
                stuck.note_progress(7)
                leases.renew()
                assert jobs.reap() == 0
                assert (stuck.revoked.is_set(), leases.stuck) == (True, {stuck})
        assert not moving.revoked.is_set()
    assert states(database, batch) == {"a": "running", "b": "queued"}
    with leases.hold(second) as suspect:
        clock[0] += 601
        leases.renew()
    assert (suspect.is_suspect, leases.is_accepting) == (True, False)
    clock[0] += 10
    assert leases.is_accepting


def test_a_suspect_runs_alone(database):
    jobs = Jobs(database)
    batch = list_batch(database, [entry("suspect"), entry("before"), entry("after")])
    for _ in range(SUSPECT_LOSSES):
        claim_next(database, batch)
        jobs.reap_worker("worker")
    suspect, before, after = due(database, batch, 3)
    leases, order = Leases(jobs, "worker", lease_seconds=60, stall_seconds=600), []

    def run(job_id):
        with leases.hold(job_id):
            order.append((job_id, list(states(database, batch).values()).count("running")))

    with ThreadPoolExecutor(2) as pool, leases.hold(before) as neighbour:
        pool.submit(run, suspect)
        assert neighbour.revoked.wait(60)
        pool.submit(run, after)
        assert order == []
    assert order[0] == (suspect, 1)
    assert order[1][0] == after


def test_reaping_waits_a_lease_period_after_a_break(database):
    batch = list_batch(database, [entry("a")])
    claim_next(database, batch, lease_seconds=-1)
    reaper = Reaper(Jobs(database), lease_seconds=60)
    for now in (0, 10, 20, *range(5000, 5060, 10)):
        reaper(now)
    assert states(database, batch) == {"a": "running"}
    reaper(5060)
    assert states(database, batch) == {"a": "queued"}


def test_celery_runs_jobs_side_by_side_and_each_fails_alone(database, tmp_path):
    together = threading.Barrier(4, timeout=30)

    def transcribe(lease):
        name = lease.claim.source.rpartition("/")[2]
        if name == "junk":
            raise JobError(ErrorCode.NOT_AUDIO, "no")
        if name == "flaky" and lease.claim.attempt == 1:
            raise RuntimeError("once")
        if name.isdigit():
            together.wait()
        return transcript(name)

    names = ["junk", "flaky", *map(str, range(100))]
    batch = list_batch(database, [listed(tmp_path, name, name) for name in names])
    settings = Settings(home=tmp_path / "home")
    worker = Worker(
        settings, database, Storage.of(settings), {RESULT_OPTIONS.model: Model(transcribe)}, batch
    )
    try:
        wait_until(lambda: not Commands(database).is_unfinished(batch))
    finally:
        worker.stop()
    assert states(database, batch) == dict.fromkeys(names, "succeeded") | {"junk": "failed"}
    assert all((tmp_path / f"out/{name}.txt").read_text() == f"{name}\n" for name in names[1:])
