"""Webhooks that are owed.

A job or a batch is made owing its webhook, so however it ends, the debt is in the same commit.
It is then moved to the outbox, where it stays until it is delivered or given up.
"""

import json
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, update

from speechmill.schemas.responses import Batch, Job
from speechmill.store.batches.views import batch_view, job_view, select_jobs
from speechmill.store.database import Database
from speechmill.store.tables import batches, jobs, new_id, outbox

_CHUNK_SIZE = 200
_MOMENT = TypeAdapter(datetime)


@dataclass(frozen=True)
class Message:
    id: str
    url: str
    body: str
    num_tries: int  # this one included


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self, only_id: str | None = None) -> None:
        """Call it for a job or a batch before its end is undone, or that end would go untold."""
        for table, rows in ((jobs, select_jobs()), (batches, select(batches))):
            owed = rows.where(table.c.owed_webhook.is_not(None), table.c.finished_at.is_not(None))
            owed = owed.where(table.c.id == only_id) if only_id else owed
            with self._database.read() as connection:
                if connection.execute(owed.limit(1)).first() is None:
                    continue
            locked = owed.limit(_CHUNK_SIZE).with_for_update(of=table, skip_locked=True)
            with self._database.write() as connection:
                for row in connection.execute(locked).all():
                    view = job_view(row, ()) if table is jobs else batch_view(connection, row, ())
                    enter(connection, view, row.owed_webhook, row.finished_at)
                    paid = update(table).where(table.c.id == row.id).values(owed_webhook=None)
                    connection.execute(paid)

    def take(self, limit: int, seconds: float) -> list[Message]:
        """The due messages, which no other sender will take for this long."""
        now = self._database.now
        due = (
            select(outbox.c.id).where(outbox.c.due_at <= now).order_by(outbox.c.due_at).limit(limit)
        )
        with self._database.read() as connection:
            if connection.execute(due).first() is None:
                return []
        with self._database.write() as connection:
            ids = connection.scalars(due.with_for_update(skip_locked=True)).all()
            statement = (
                update(outbox)
                .where(outbox.c.id.in_(ids))
                .values(due_at=now + seconds, num_tries=outbox.c.num_tries + 1)
                .returning(*outbox.c["id", "url", "body", "num_tries"])
            )
            return [Message(*row) for row in connection.execute(statement)]

    def postpone(self, message: Message, seconds: float) -> None:
        statement = update(outbox).where(outbox.c.id == message.id)
        with self._database.write() as connection:
            connection.execute(statement.values(due_at=self._database.now + seconds))

    def remove(self, message: Message) -> None:
        with self._database.write() as connection:
            connection.execute(delete(outbox).where(outbox.c.id == message.id))


def enter(connection: Connection, view: Job | Batch, url: str, time: float) -> None:
    kind = "job" if isinstance(view, Job) else "batch"
    moment = _MOMENT.dump_python(_MOMENT.validate_python(time), mode="json")
    event = {
        "type": f"{kind}.{view.state}",
        "timestamp": moment,
        "data": view.model_dump(mode="json"),
    }
    row = {"id": new_id(), "url": url, "body": json.dumps(event), "num_tries": 0, "due_at": 0}
    connection.execute(outbox.insert().values(row))
