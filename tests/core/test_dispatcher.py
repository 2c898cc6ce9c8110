import pytest

from speechmill.broker import Broker
from speechmill.dispatcher import Dispatcher
from speechmill.store.jobs import Jobs
from speechmill.store.tables import new_id
from tests.store import entry, list_batch


@pytest.fixture
def broker():
    return Broker(new_id())


def take_all(broker):
    with broker.app.connection_for_read() as connection:
        queue = broker.app.amqp.queues[broker.queue].bind(connection.default_channel)
        return [message.payload[0][0] for message in iter(lambda: queue.get(no_ack=True), None)]


def test_only_the_next_few_jobs_of_its_batch_are_sent_however_long_they_wait(database, broker):
    list_batch(database, [entry("other")], key="another command")
    jobs, batch = Jobs(database), list_batch(database, [entry(f"{n}") for n in range(50)])
    dispatcher = Dispatcher(jobs, broker, batch, max_depth=5)
    for now in range(0, 1000, 100):
        dispatcher.feed(now)
    assert take_all(broker) == [job_id for job_id, _ in jobs.due(batch, 5)]


def test_a_lost_message_is_sent_again(database, broker):
    dispatcher = Dispatcher(Jobs(database), broker, list_batch(database, [entry("a")]), 5)
    dispatcher.feed(0)
    [job_id] = take_all(broker)
    dispatcher.feed(1)
    assert take_all(broker) == []
    dispatcher.feed(60)
    assert take_all(broker) == [job_id]


def test_a_job_that_came_back_is_sent_at_once(database, broker):
    jobs = Jobs(database)
    dispatcher = Dispatcher(jobs, broker, list_batch(database, [entry("a")]), 5)
    dispatcher.feed(0)
    [job_id] = take_all(broker)
    jobs.claim(job_id, "worker", 60)
    jobs.reap_worker("worker")
    dispatcher.feed(0.1)
    assert take_all(broker) == [job_id]
