from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from harness.records import begin_listing, claim_next, entry, list_batch, states, succeed
from speechmill.errors import ErrorCode, JobError
from speechmill.schemas.responses import JobState
from speechmill.store import tables
from speechmill.store.batches.commands import Commands
from speechmill.store.batches.counts import BatchCounts
from speechmill.store.jobs.transitions import Jobs, LeaseLostError
from speechmill.store.results.results import Reached, Results


def test_listing_again_keeps_what_stands_and_redoes_the_rest(database):
    jobs = Jobs(database)
    names = ["junk", "locked", "busy", "moved", "gone"]
    batch = list_batch(database, list(map(entry, names)))
    claims = {c.source.rpartition("/")[2]: c for c in (claim_next(database, batch) for _ in names)}
    jobs.fail(claims["junk"], JobError(ErrorCode.NOT_AUDIO, "no"))
    jobs.fail(claims["locked"], JobError(ErrorCode.PERMISSION_DENIED, "no"))

    junk = entry("junk", state=JobState.FAILED)._replace(error=JobError(ErrorCode.NOT_AUDIO, "no"))
    again = [junk, *map(entry, ["locked", "busy", "new"]), entry("moved", folder="file:///other")]
    assert list_batch(database, again) == batch
    assert states(database, batch) == {
        "junk": "failed",
        "locked": "queued",
        "busy": "running",
        "moved": "queued",
        "new": "queued",
    }
    succeed(database, claims["busy"])
    with pytest.raises(LeaseLostError):
        succeed(database, claims["moved"])


def test_listings_at_once_make_one_job_for_each_file(database):
    entries = [entry(f"{number}") for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        [batch] = set(pool.map(lambda _: list_batch(database, entries), range(4)))
    assert BatchCounts(database).progress(batch).counts[JobState.QUEUED] == 300


def test_a_path_longer_than_an_index_allows(database):
    name = "".join(f"{number * 7919 % 10007:x}" for number in range(1200))
    assert states(database, list_batch(database, [entry(name)])) == {name: "queued"}


def test_progress_and_closing(database):
    batches, results = Commands(database), Results(database)

    def batch_state():
        batches.close(batch)
        with database.read() as connection:
            return connection.scalar(select(tables.batches.c.state))

    batch = list_batch(database, [entry("a"), entry("notes", state=JobState.SKIPPED)])
    claim = claim_next(database, batch)
    results.save_windows(claim, {"0": {"number": 0}}, Reached(0.25, 30, 1))
    progress = BatchCounts(database).progress(batch)
    assert (progress.audio_seconds, progress.bytes_done, progress.bytes_left) == (30, 25, 75)
    assert batch_state() == "running"
    succeed(database, claim)
    assert batch_state() == "finished"
    begin_listing(database)
    assert batch_state() == "listing"
