from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill.timetable import check_cron, check_timezone, last_due, next_time, next_times

ZONES = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "UTC"]


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("30 2 * * *", "2027-03-27T12:00Z", ["03-28 03:00+0200", "03-29 02:30+0200"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["10-31 02:30+0200", "11-01 02:30+0100"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["11-01 02:30+0100"]),
        ("0 * * * *", "2027-10-31T01:30+02:00", ["10-31 02:00+0200", "10-31 02:00+0100"]),
        ("0 * * * *", "2027-03-28T00:30+01:00", ["03-28 01:00+0100", "03-28 03:00+0200"]),
        ("0,30 2 * * *", "2027-03-27T12:00Z", ["03-28 03:00+0200", "03-29 02:00+0200"]),
    ],
)
def test_clock_changes_in_berlin(cron, after, times):
    due = next_times(cron, "Europe/Berlin", at(after), len(times))
    assert [f"{datetime.fromtimestamp(t, ZoneInfo(ZONES[0])):%m-%d %H:%M%z}" for t in due] == times


@given(st.sampled_from(ZONES), st.integers(0, 3), st.sampled_from([0, 15, 30, 59]))
def test_a_daily_time_comes_once_on_every_day_of_a_year(zone, hour, minute):
    time = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone)).timestamp() - 1
    days = []
    for _ in range(365):
        time = next_time(f"{minute} {hour} * * *", zone, time)
        days.append(datetime.fromtimestamp(time, ZoneInfo(zone)).date())
    assert days == [days[0] + timedelta(n) for n in range(365)]


@given(
    st.sampled_from(["*/20 * * * *", "30 2 * * *", "0 0 1 * *", "0 6 * * mon-fri"]),
    st.sampled_from(ZONES),
    st.integers(0, 30),
    st.floats(0, 0.999),
)
def test_the_last_due_time_is_the_latest_that_has_passed(cron, zone, number, share):
    times = next_times(cron, zone, datetime(2027, 10, 30, 20, tzinfo=UTC).timestamp(), 32)
    now = times[number] + share * (times[number + 1] - times[number])
    assert last_due(cron, zone, times[0], now) == times[number]


def test_expressions_and_zones_as_people_type_them():
    assert [check_cron(text) for text in (" 0\t2  * * * ", "@Daily")] == ["0 2 * * *", "0 0 * * *"]
    assert check_timezone(" america/new york") == "America/New_York"
    for text, why in [
        ("0 0 2 * * *", "five fields"),
        ("", "five fields"),
        ("0 24 * * *", "hour"),
        ("0 0 30 2 *", "day"),
        ("0 0 31 4,6 *", "day"),
    ]:
        with pytest.raises(ValueError, match=why):
            check_cron(text)
    for text in ("../etc/passwd", "localtime", "Berlin", ""):
        with pytest.raises(ValueError, match="IANA"):
            check_timezone(text)
