from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import update

from harness.records import claim_next, due, entry, list_batch, report, states, succeed
from speechmill.errors import ErrorCode, JobError
from speechmill.store import tables
from speechmill.store.jobs.transitions import MAX_CRASHES, MAX_LOSSES, Jobs, LeaseLostError
from speechmill.store.results.ledger import Ledger
from speechmill.store.results.results import Reached, Results, StoredResult

RESULT = StoredResult("result", "key", 1.5, ["truncated"])
READING, HALF, MAX_TRIES = {"number": 0}, Reached(0.5, 1, 1), 3


@pytest.fixture
def batch(database):
    return list_batch(database, [entry("a")])


def skip_backoff(database):
    with database.write() as connection:
        connection.execute(update(tables.jobs).values(not_before=0))


def test_one_of_many_claims_wins(database, batch):
    jobs = Jobs(database)
    [job_id] = due(database, batch, 10)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda n: jobs.claim(job_id, f"w{n}", 60), range(8)))
    assert [claim.attempt for claim in claims if claim] == [1]


def test_a_stale_attempt_changes_nothing(database, batch):
    jobs, results = Jobs(database), Results(database)
    stale = claim_next(database, batch, lease_seconds=-1)
    assert jobs.reap() == 1
    skip_backoff(database)
    fresh = claim_next(database, batch)
    for write in (
        lambda: jobs.fail(stale, JobError(ErrorCode.NOT_AUDIO, "no")),
        lambda: results.save_windows(stale, {"0": READING}, HALF),
        lambda: results.record(stale, RESULT),
        lambda: results.drop_lost(stale, RESULT),
        lambda: succeed(database, stale),
    ):
        with pytest.raises(LeaseLostError):
            write()
    assert (jobs.renew([stale.ticket], 60), jobs.held_by("worker")) == (0, {fresh.ticket})
    assert states(database, batch) == {"a": "running"}
    assert results.saved_windows(fresh) == results.find([fresh.result_key]) == {}
    assert Ledger(database).find([fresh.destination_key]) == {}


def test_a_renewed_lease_is_not_reaped(database, batch):
    jobs = Jobs(database)
    jobs.renew([claim_next(database, batch, lease_seconds=-1).ticket], 60)
    assert jobs.reap() == 0


def test_a_passing_fault_is_retried_after_a_pause_until_the_tries_are_used(database, batch):
    jobs = Jobs(database)
    for _ in range(MAX_TRIES):
        assert states(database, batch) == {"a": "queued"}
        claim = claim_next(database, batch)
        jobs.fail(claim, JobError(ErrorCode.WRITE_FAILED, "disk\0full \udcff"))
        assert jobs.claim(claim.job_id, "eager", 60) is None
        skip_backoff(database)
    [outcome] = report(database, batch)
    assert (outcome.state, outcome.error.message) == ("failed", "disk full \\udcff")


def test_a_fault_of_the_content_fails_once(database, batch):
    Jobs(database).fail(claim_next(database, batch), JobError(ErrorCode.NOT_AUDIO, "no"))
    assert states(database, batch) == {"a": "failed"}


def test_handing_back_uses_up_no_try(database, batch):
    jobs = Jobs(database)
    for attempt in range(1, MAX_TRIES + 3):
        claim = claim_next(database, batch)
        assert (claim.attempt, claim.is_suspect) == (attempt, False)
        assert (jobs.release([claim.ticket]), jobs.release([claim.ticket])) == (1, 0)
    jobs.fail(claim_next(database, batch), JobError(ErrorCode.INTERNAL, "once"))
    assert states(database, batch) == {"a": "queued"}


def test_the_first_result_stands_and_replaces_the_saved_windows(database, batch):
    results = Results(database)
    first = claim_next(database, batch)
    second = claim_next(database, list_batch(database, [entry("a")], key="another command"))
    results.save_windows(first, {"0": READING}, HALF)
    assert results.saved_windows(second) == {"0": READING}
    result = replace(RESULT, result_key=first.result_key)
    assert results.record(first, result) == result
    assert results.record(second, replace(result, storage_key="later")) == result
    succeed(database, first)
    assert results.saved_windows(first) == {}


@pytest.mark.parametrize(
    ("num_deaths", "is_crash", "gets_further", "state"),
    [
        (MAX_CRASHES, True, False, "failed"),
        (MAX_CRASHES, True, True, "queued"),
        (MAX_LOSSES - 1, False, False, "queued"),
        (MAX_LOSSES, False, False, "failed"),
    ],
)
def test_a_job_that_keeps_killing_workers_at_one_spot_fails(
    database, batch, num_deaths, is_crash, gets_further, state
):
    jobs, suspected = Jobs(database), []
    for number in range(num_deaths):
        claim = claim_next(database, batch, "mine")
        suspected.append(claim.is_suspect)
        if gets_further:
            Results(database).save_windows(claim, {f"{number}": READING}, HALF)
        assert (jobs.reap_worker("other"), jobs.reap_worker("mine", is_crash=is_crash)) == (0, 1)
    assert sum(suspected) == (0 if gets_further else num_deaths - 2)
    [line] = report(database, batch)
    assert line.state == state
    assert state == "queued" or "--redo" in line.error.message


@pytest.mark.parametrize(
    ("table", "column", "stored"),
    [
        (tables.jobs, "options", {"novelty": 1}),
        (tables.batches, "options", {"novelty": 1}),
        (tables.batches, "policy", {"novelty": 1}),
        (tables.batches, "formats", ["json", "novelty"]),
    ],
)
def test_an_option_of_a_later_release_fails_its_job_by_name(database, batch, table, column, stored):
    with database.write() as connection:
        connection.execute(update(table).values({column: stored}))
    assert claim_next(database, batch) is None
    [line] = report(database, batch)
    assert (line.state, line.error.code) == ("failed", "invalid_options")
    assert "'novelty'" in line.error.message


def test_a_failed_job_that_is_listed_again_keeps_its_windows(database, batch):
    claim = claim_next(database, batch)
    Results(database).save_windows(claim, {"0": READING}, HALF)
    Jobs(database).fail(claim, JobError(ErrorCode.TOO_LONG, "no"))
    again = claim_next(database, list_batch(database, [entry("a")]))
    assert (again.attempt, Results(database).saved_windows(again)) == (2, {"0": READING})


def test_one_running_job_at_a_time_has_a_place(database, batch):
    ledger, first = Ledger(database), claim_next(database, batch)
    second = claim_next(database, list_batch(database, [entry("a", version="2")], key="another"))
    assert [ledger.take(claim)[0] for claim in (first, second, first)] == [True, False, True]
    Jobs(database).release([first.ticket])
    assert ledger.take(second) == (True, None)
    with pytest.raises(LeaseLostError):
        ledger.note_drafts(first, ["hash"])


def test_a_job_whose_result_was_dropped_meanwhile_does_not_succeed(database, batch, monkeypatch):
    monkeypatch.setattr(Results, "record", lambda _self, _claim, result: result)
    with pytest.raises(LeaseLostError):
        succeed(database, claim_next(database, batch))
    assert states(database, batch) == {"a": "running"}
