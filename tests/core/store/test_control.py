"""What callers do to jobs and batches, on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.records import claim_next, entry, list_batch, service_batch, single
from speechmill.errors import ErrorCode, JobError
from speechmill.store.batches.control import CHUNK_SIZE, Batches
from speechmill.store.batches.counts import BatchCounts, pace
from speechmill.store.batches.listings import Listings
from speechmill.store.batches.outbox import Outbox
from speechmill.store.errors import StoreError
from speechmill.store.job_control import JobControl
from speechmill.store.jobs.transitions import Jobs, LeaseLostError
from speechmill.store.reader import Reader


def settled(database, batch_id):
    for _ in range(3):
        BatchCounts(database).settle_due()
    batch = Reader(database).batch(batch_id, ())
    return batch.state, {state: number for state, number in batch.counts if number}


def test_one_key_makes_one_job(database):
    def submit(content):
        return single(database, request_key="key", request_digest=content)

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(submit, ["same"] * 6))) == 1
    with pytest.raises(StoreError, match="different request"):
        submit("other")


def test_a_large_batch_is_cancelled_whole_and_taken_up_again(database):
    batches, size = Batches(database), CHUNK_SIZE + 50
    batch = service_batch(database, size)
    claim = claim_next(database, batch)
    batches.cancel(batch)
    assert claim_next(database, batch) is None
    with pytest.raises(LeaseLostError):
        Jobs(database).fail(claim, JobError(ErrorCode.NOT_AUDIO, "late"))
    assert settled(database, batch) == ("cancelled", {"cancelled": size})
    batches.retry(batch, [])
    assert settled(database, batch) == ("running", {"queued": size})


def test_a_paused_batch_starts_nothing(database):
    batch = service_batch(database, 2)
    claim_next(database, batch)
    Batches(database).pause(batch)
    assert claim_next(database, batch) is None
    assert settled(database, batch) == ("paused", {"queued": 2})
    Batches(database).resume(batch)
    assert claim_next(database, batch).attempt == 2


def test_a_lister_that_lost_its_lease_adds_nothing_and_the_next_goes_on(database):
    batch = service_batch(database, None)
    hasty, patient = Listings(database, -1, 3), Listings(database, 60, 3)
    hasty.add(stale := hasty.claim(), [entry("a")], "a")
    fresh = patient.claim()
    assert (fresh.cursor, patient.claim()) == ("a", None)
    with pytest.raises(LeaseLostError):
        hasty.add(stale, [entry("b")], "b")
    Jobs(database).fail(claim_next(database, batch), JobError(ErrorCode.NOT_AUDIO, "no"))
    assert settled(database, batch) == ("listing", {"failed": 1})
    patient.finish(fresh)
    assert settled(database, batch) == ("finished", {"failed": 1})


def test_each_end_is_told_once(database):
    outbox, jobs = Outbox(database), JobControl(database)
    job_id = single(database, webhook_url="http://localhost/hook")
    outbox.collect()
    assert outbox.take(10, 0) == []
    jobs.cancel(job_id)
    outbox.collect(job_id)
    jobs.retry(job_id, [])
    Jobs(database).fail(Jobs(database).claim(job_id, "w", 60), JobError(ErrorCode.NOT_AUDIO, "no"))
    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(lambda _: outbox.collect() or outbox.take(10, 60), range(4))
        kinds = [json.loads(message.body)["type"] for messages in taken for message in messages]
    assert sorted(kinds) == ["job.cancelled", "job.failed"]


def test_a_command_s_batch_is_not_the_service_s_to_change(database):
    with pytest.raises(StoreError, match="belongs to a command"):
        Batches(database).cancel(list_batch(database, [entry("a")]))


def test_time_spent_waiting_is_not_pace():
    marks = []
    for now, done in ((0, 0), (500, 0), (510, 100), (520, 200)):
        marks, rate = pace(marks, now, done)
    assert rate == 10


def test_a_retry_that_broke_off_can_be_repeated_and_leaves_what_was_cancelled_alone(
    database, monkeypatch
):
    batch, size = service_batch(database, CHUNK_SIZE + 50), CHUNK_SIZE + 50
    JobControl(database).cancel(claim_next(database, batch).job_id)
    Batches(database).cancel(batch)
    settled(database, batch)
    with monkeypatch.context() as patch:
        patch.setattr("speechmill.store.batches.control.count", lambda: [0])
        Batches(database).retry(batch, [])
    assert settled(database, batch) == ("running", {"queued": CHUNK_SIZE, "cancelled": 50})
    Batches(database).retry(batch, [])
    assert settled(database, batch) == ("running", {"queued": size - 1, "cancelled": 1})
