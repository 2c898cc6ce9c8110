from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from speechmill.errors import ErrorCode, JobError
from speechmill.store import tables
from speechmill.store.jobs import MAX_LOSSES, Jobs, LeaseLostError
from speechmill.store.results import Reached, Results, StoredResult
from tests.store import claim_next, due, entry, list_batch, report, states, transcript

RESULT = StoredResult("key", 1.5, ["truncated"])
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
        lambda: results.forget(stale, RESULT),
        lambda: results.begin_delivery(stale),
        lambda: results.succeed(stale, RESULT, transcript("a"), ["json"]),
    ):
        with pytest.raises(LeaseLostError):
            write()
    assert (jobs.renew([stale.ticket], 60), jobs.held_by("worker")) == (0, {fresh.ticket})
    assert states(database, batch) == {"a": "running"}
    assert results.saved_windows(fresh) == results.find([fresh.result_key]) == {}
    assert results.deliveries([fresh.destination_key]) == {}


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
    assert results.record(first, RESULT) == RESULT
    assert results.record(second, StoredResult("later", 1.5, [])) == RESULT
    assert results.saved_windows(first) == {}


@pytest.mark.parametrize(("gets_further", "state"), [(False, "failed"), (True, "queued")])
def test_a_job_that_keeps_killing_workers_at_one_spot_fails(database, batch, gets_further, state):
    suspected = []
    for number in range(MAX_LOSSES):
        claim = claim_next(database, batch, "mine")
        suspected.append(claim.is_suspect)
        if gets_further:
            Results(database).save_windows(claim, {f"{number}": READING}, HALF)
        assert (Jobs(database).reap_worker("other"), Jobs(database).reap_worker("mine")) == (0, 1)
    assert sum(suspected) == (0 if gets_further else 3)
    assert states(database, list_batch(database, [entry("a")])) == {"a": state}


def test_a_failed_job_that_is_listed_again_keeps_its_windows(database, batch):
    claim = claim_next(database, batch)
    Results(database).save_windows(claim, {"0": READING}, HALF)
    Jobs(database).fail(claim, JobError(ErrorCode.TOO_LONG, "no"))
    again = claim_next(database, list_batch(database, [entry("a")]))
    assert (again.attempt, Results(database).saved_windows(again)) == (2, {"0": READING})


def test_outputs_that_two_results_wrote_at_once_count_as_neither_s(database, batch):
    results = Results(database)
    other = list_batch(database, [entry("a", version="2")], key="another command")
    claims = [claim_next(database, batch), claim_next(database, other)]
    for claim in claims:
        results.record(claim, RESULT)
        results.begin_delivery(claim)
    for claim in claims:
        results.succeed(claim, RESULT, transcript("a"), ["json"])
    [delivery] = results.deliveries([claims[0].destination_key]).values()
    assert delivery.result_key not in [claim.result_key for claim in claims]
