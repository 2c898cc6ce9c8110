"""The service's live workers. Each says now and then how it is."""

from typing import Any

from sqlalchemy import delete, select

from speechmill.schemas.responses import Worker
from speechmill.store.database import Database
from speechmill.store.tables import workers


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def announce(self, worker_id: str, status: dict[str, Any], seconds: float) -> None:
        now = self._database.now
        current = {"status": status, "seen_at": now, "expires_at": now + seconds}
        insert = self._database.upsert(workers).values(id=worker_id, started_at=now, **current)
        with self._database.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=current))

    def remove(self, worker_id: str) -> None:
        long_gone = workers.c.expires_at < self._database.now - 3600
        with self._database.write() as connection:
            connection.execute(delete(workers).where((workers.c.id == worker_id) | long_gone))

    def live(self) -> list[Worker]:
        """Oldest first."""
        query = select(workers).where(workers.c.expires_at > self._database.now)
        with self._database.read() as connection:
            return [
                Worker(id=row.id, started_at=row.started_at, seen_at=row.seen_at, **row.status)
                for row in connection.execute(query.order_by(workers.c.started_at, workers.c.id))
            ]
