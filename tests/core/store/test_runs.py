"""When runs begin and stop, with the clock in the test's hands."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from sqlalchemy import select

from speechmill.store.batches.control import Batches
from speechmill.store.errors import StoreError
from speechmill.store.tables import outbox, schedules
from tests.nights import told

HOUR, DAY = 3600, 86_400


def first_due(nights):
    return nights.schedules.get(nights.id, ()).next_runs[0].timestamp()


def pass_time(nights, now):
    nights.runs.keep_time(now)
    nights.list()


def due_times(nights):
    return [run.due_at.timestamp() for run in nights.history()]


@pytest.mark.parametrize(
    ("start", "due"),
    [
        ("2097-03-30T12:00Z", ["2097-03-31T03:00+02:00", "2097-04-01T02:30+02:00"]),
        ("2097-10-26T12:00Z", ["2097-10-27T02:30+02:00", "2097-10-28T02:30+01:00"]),
    ],
)
def test_replicas_fire_each_time_once_across_a_clock_change(nights, start, due):
    nights.schedule("30 2 * * *", timezone="Europe/Berlin")
    now = datetime.fromisoformat(start).timestamp()
    pass_time(nights, now)
    with ThreadPoolExecutor(4) as replicas:
        for step in range(2 * 48):
            list(replicas.map(nights.runs.keep_time, [now + step * 1800 + n for n in range(4)]))
            nights.list()
    assert due_times(nights)[1:] == [datetime.fromisoformat(time).timestamp() for time in due]


def test_downtime_is_made_up_for_once(nights):
    nights.schedule()
    first = first_due(nights)
    for now in (first - 1, first + 9 * DAY + HOUR, first + 9 * DAY + 2 * HOUR):
        pass_time(nights, now)
    assert due_times(nights) == [first + 9 * DAY]
    assert first_due(nights) == first + 10 * DAY


def test_a_run_waits_until_the_one_before_is_listed(nights):
    nights.schedule("* * * * *")
    first = first_due(nights)
    for minute in range(5):
        nights.runs.keep_time(first + 60 * minute)
    nights.list()
    pass_time(nights, first + 250)
    assert due_times(nights) == [first, first + 240]


def test_a_paused_schedule_runs_only_by_hand(nights):
    nights.schedule()
    first = first_due(nights)
    nights.change(paused=True)
    pass_time(nights, first + DAY)
    assert (nights.history(), nights.schedules.get(nights.id, ()).next_runs) == ([], [])
    assert nights.runs.run_now(nights.id, "key") == nights.runs.run_now(nights.id, "key")
    assert [run.due_at for run in nights.history()] == [None]
    nights.change(paused=False)
    assert first_due(nights) == first


def test_the_stop_time_pauses_and_the_next_night_carries_on(nights):
    for name in ("a.wav", "b.wav", "c.wav"):
        nights.put(name)
    nights.schedule(stop_at="7:00", batch={"webhook_url": "http://127.0.0.1/told"})
    first = first_due(nights)
    pass_time(nights, first)
    [run] = nights.history()
    nights.step(run.id)
    cut_short = nights.lease(run.id)
    pass_time(nights, first + 5 * HOUR - 1)
    assert nights.batch(run.id).state == "running"
    pass_time(nights, first + 5 * HOUR)
    nights.attempt(cut_short)
    assert not nights.step(run.id)
    stopped = nights.batch(run.id)
    assert (stopped.state, stopped.notice.code) == ("paused", "stop_time")
    with nights.database.read() as connection:
        [event] = map(json.loads, connection.scalars(select(outbox.c.body)))
    assert (event["type"], event["data"]["summary"]["unfinished"]) == ("batch.paused", 2)

    nights.put("d.wav")
    pass_time(nights, first + DAY)
    older, newer = (nights.finish(run.id) for run in nights.history())
    assert (older.state, told(older)) == ("finished", {"succeeded": 3})
    assert told(newer) == {"succeeded": 1, "unchanged": 1, "held": 2}
    assert sorted(nights.heard) == ["a.wav", "b.wav", "c.wav", "d.wav"]


def test_a_catch_up_in_the_daytime_waits_for_the_night(nights):
    nights.put("a.wav")
    nights.schedule(stop_at="07:00")
    first = first_due(nights)
    pass_time(nights, first + 10 * HOUR)
    assert [run.state for run in nights.history()] == ["paused"]
    pass_time(nights, first + DAY)
    assert nights.history()[0].state == "running"


def test_a_run_that_a_person_paused_stays_paused(nights):
    nights.put("a.wav")
    nights.schedule(stop_at="07:00")
    first = first_due(nights)
    pass_time(nights, first)
    Batches(nights.database).pause(nights.history()[0].id)
    for now in (first + 6 * HOUR, first + DAY):
        pass_time(nights, now)
    older, newer = nights.history()
    assert (older.state, told(newer)) == ("paused", {"held": 1})


def test_deleting_a_schedule_leaves_its_runs(nights):
    nights.put("a.wav")
    nights.schedule()
    first, batch_id = first_due(nights), nights.runs.run_now(nights.id)
    nights.schedules.delete(nights.id)
    with pytest.raises(StoreError, match="no schedule"):
        nights.runs.run_now(nights.id)
    assert told(nights.finish(batch_id)) == {"succeeded": 1}
    pass_time(nights, first)
    assert len(nights.history()) == 1
    with nights.database.read() as connection:
        assert connection.execute(select(schedules)).all() == []


def test_the_stop_time_wins_over_a_run_that_is_due_with_it(nights):
    nights.put("a.wav")
    with pytest.raises(ValueError, match="each run begins"):
        nights.schedule("00 07 * * *", stop_at="7:00")
    nights.schedule("0 6,7 * * *", stop_at="07:00")
    six = (first_due(nights) // DAY + 1) * DAY + 6 * HOUR
    for now in (six, six + HOUR):
        pass_time(nights, now)
    assert [run.state for run in nights.history()] == ["paused"] * 2
    nights.schedules.delete(nights.id)
    assert [run.notice for run in nights.history()] == [None] * 2
