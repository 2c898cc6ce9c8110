from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.records import RESULT_OPTIONS, entry, list_batch, service_batch, single
from speechmill.errors import ErrorCode, JobError
from speechmill.queue.broker import Broker
from speechmill.queue.dispatcher import Capacity, Dispatcher, share_out
from speechmill.store.jobs.lanes import Lanes
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.reader import Reader
from speechmill.store.tables import new_id

CAPACITY = Capacity(frozenset({"worker"}), threads=6, spare=2)


class Feed:
    def __init__(self, database, only_batch=None):
        self.broker, self.queue, self.database = Broker(), new_id(), database
        lanes = Lanes(database, RESULT_OPTIONS.model, only_batch)
        self.dispatcher = Dispatcher(lanes, Jobs(database), self.broker, self.queue)

    def __call__(self, *times):
        for now in times:
            self.dispatcher.feed(now, CAPACITY)
        with self.broker.app.connection_for_read() as connection:
            queue = self.broker.app.amqp.queues[self.queue].bind(connection.default_channel)
            return [message.payload[0][0] for message in iter(lambda: queue.get(no_ack=True), None)]

    def batches(self, *times):
        return Counter(Reader(self.database).job(job_id).batch_id for job_id in self(*times))


def test_a_command_gets_only_its_next_few_jobs_however_long_they_wait(database):
    list_batch(database, [entry("other")], key="another command")
    service_batch(database, 5)
    batch = list_batch(database, [entry(f"{n}") for n in range(50)])
    assert Feed(database, batch).batches(*range(0, 1000, 100)) == {batch: 6}


def test_the_service_shares_by_priority_and_then_equally(database):
    list_batch(database, [entry("a command's")])
    service_batch(database, 50, model="another/model")
    service_batch(database, 50, priority=-1)
    large, small, other = (service_batch(database, number) for number in (50, 1, 50))
    single(database, priority=7)
    assert Feed(database).batches(0) == {None: 1, large: 2, small: 1, other: 2}


def test_long_jobs_that_were_sent_ahead_do_not_hold_up_an_urgent_one(database):
    feed, jobs = Feed(database), Jobs(database)
    service_batch(database, 200)
    for now in (0, 0.1, 0.2):  # jobs that end at once
        for job_id in feed(now):
            jobs.fail(jobs.claim(job_id, "worker", 60), JobError(ErrorCode.EMPTY_FILE, "empty"))
    feed.dispatcher.feed(0.3, CAPACITY)
    assert feed.broker.depth(feed.queue) > 4 * CAPACITY.threads
    urgent = single(database, priority=7)
    assert urgent in feed(*(0.4 + turn / 10 for turn in range(10)))[: CAPACITY.threads]


def test_a_lost_message_is_sent_again(database):
    feed, job_id = Feed(database), single(database)
    assert (feed(0), feed(1), feed(60)) == ([job_id], [], [job_id])


def test_a_job_that_came_back_is_sent_at_once(database):
    feed, job_id = Feed(database), single(database)
    assert feed(0) == [job_id]
    Jobs(database).claim(job_id, "worker", 60)
    Jobs(database).reap_worker("worker")
    assert feed(0.1) == [job_id]


@pytest.mark.parametrize("threads", [0, 1, 7, 200])
@given(demands=st.lists(st.integers(0, 40), max_size=12))
def test_shares_waste_no_thread_and_starve_no_lane(threads, demands):
    shares = share_out(threads, demands)
    assert sum(shares) == min(threads, sum(demands))
    for share, demand in zip(shares, demands, strict=True):
        assert share == demand or max(shares) - 1 <= share < demand
