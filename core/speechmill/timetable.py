"""When a cron expression is due. Times are seconds since 1970, so that no clock change confuses."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def check_cron(text: str) -> str:
    """The expression as five fields. Raises ValueError."""
    fields = _SHORTHANDS.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise ValueError("give five fields (minute hour day month weekday), such as 0 2 * * *")
    try:
        if next(CronSim(cron := " ".join(fields), datetime(2001, 1, 1)), None) is None:
            raise ValueError("there is no such day")
    except CronSimError as error:
        raise ValueError(str(error).lower()) from error
    return cron


def check_timezone(text: str) -> str:
    """The zone's name as IANA spells it. Raises ValueError."""
    if name := _zone_names().get(text.strip().replace(" ", "_").lower()):
        return name
    raise ValueError(f"unknown time zone {text!r}: give an IANA name, such as Europe/Berlin")


def daily(time_of_day: str) -> str:
    hour, minute = time_of_day.split(":")
    return f"{int(minute)} {int(hour)} * * *"


def times_after(cron: str, timezone: str, after: float) -> Iterator[float]:
    for moment in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(timezone))):
        # Begun in the hour that autumn repeats, cronsim gives times of the first such hour.
        if moment.timestamp() > after:
            yield (after := moment.timestamp())


def next_times(cron: str, timezone: str, after: float, count: int = 5) -> list[float]:
    return list(islice(times_after(cron, timezone, after), count))


def next_time(cron: str, timezone: str, after: float) -> float:
    return next(times_after(cron, timezone, after))


def last_due(cron: str, timezone: str, first: float, now: float) -> float:
    """The latest due time up to now, given one that has passed."""
    span = 3600
    while True:
        since = max(first, now - span)
        passed = takewhile(lambda time: time <= now, times_after(cron, timezone, since))
        if (latest := deque(passed, maxlen=1)) or since == first:
            return latest[0] if latest else first
        span *= 24


@cache
def _zone_names() -> dict[str, str]:
    # These two differ from one replica to the next, or are no place at all.
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
