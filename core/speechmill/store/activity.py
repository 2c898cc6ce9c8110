"""How much the workers have done in each minute."""

from datetime import UTC, datetime

from sqlalchemy import delete, func, select

from speechmill.schemas.responses import Interval, Throughput
from speechmill.store.database import Database
from speechmill.store.tables import activity

MAX_HOURS = 720
_STEPS_MINUTES = (1, 2, 5, 15, 30, 60, 120, 240, 480)
_MAX_INTERVALS = 100


class Activity:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, audio_seconds: float, num_files: int) -> None:
        done = {"audio_seconds": audio_seconds, "num_files": num_files}
        more = {name: activity.c[name] + amount for name, amount in done.items()}
        insert = self._database.upsert(activity).values(minute=self._minute(), **done)
        with self._database.write_once() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["minute"], set_=more))

    def throughput(self, hours: int) -> Throughput:
        step = next(step for step in _STEPS_MINUTES if hours * 60 <= step * _MAX_INTERVALS)
        last = self._minute() // step
        numbers = range(last - hours * 60 // step + 1, last + 1)
        number = (activity.c.minute // step).label("number")
        query = select(number, *map(func.sum, activity.c["audio_seconds", "num_files"]))
        query = query.where(activity.c.minute >= numbers[0] * step).group_by("number")
        with self._database.read() as connection:
            sums = {n: (seconds, files) for n, seconds, files in connection.execute(query)}
        items = [
            Interval(
                start=datetime.fromtimestamp(n * step * 60, UTC),
                audio_seconds=round(seconds, 1),
                files=files,
            )
            for n in numbers
            for seconds, files in [sums.get(n, (0, 0))]
        ]
        return Throughput(step_seconds=step * 60, items=items)

    def forget_old(self) -> None:
        old = activity.c.minute < self._minute() - MAX_HOURS * 60
        with self._database.write_once() as connection:
            connection.execute(delete(activity).where(old))

    def _minute(self) -> int:
        with self._database.read() as connection:
            return int(self._database.time(connection) // 60)
