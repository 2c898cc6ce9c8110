"""How much the workers have done in each minute."""

import random
from datetime import UTC, datetime

from sqlalchemy import Connection, Double, Integer, bindparam, case, cast, delete, func, select

from speechmill.schemas.responses import Interval, Throughput
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import HELD, Claim, held_values
from speechmill.store.tables import activity, jobs

MAX_HOURS = 720
_STEPS_MINUTES = (1, 2, 5, 15, 30, 60, 120, 240, 480)
_MAX_INTERVALS = 100
_NUM_SHARDS = 32


class Activity:
    def __init__(self, database: Database) -> None:
        self._database = database
        seconds, num_files = bindparam("seconds", type_=Double), bindparam("files", type_=Integer)
        more = case((seconds > jobs.c.audio_seconds, seconds - jobs.c.audio_seconds), else_=0.0)
        minute = cast(database.now / 60 - (0 if database.file else 0.5), Integer)  # which rounds
        done = select(minute, bindparam("part", type_=Integer), more, num_files).where(*HELD)
        insert = database.upsert(activity).from_select(list(activity.c), done)
        sums = {
            c.name: c + insert.excluded[c.name] for c in activity.c["audio_seconds", "num_files"]
        }
        self._add = insert.on_conflict_do_update(index_elements=["minute", "shard"], set_=sums)

    def add(self, connection: Connection, claim: Claim, seconds: float, num_files: int = 0) -> None:
        """Call it first in the transaction that says how many seconds of the job are now done."""
        shard = 0 if self._database.file else random.randrange(_NUM_SHARDS)
        done = {"seconds": seconds, "files": num_files, "part": shard}
        connection.execute(self._add, held_values(claim) | done)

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
