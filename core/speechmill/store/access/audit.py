"""The audit log. It holds ids and no text, so it may outlive what it speaks of."""

from sqlalchemy import delete, select

from speechmill.schemas.access import AuditEntry
from speechmill.schemas.responses import Page
from speechmill.store.database import Database
from speechmill.store.tables import audit

_CHUNK_SIZE = 5000


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._add = audit.insert().values(time=database.now)

    def add(self, key: str, action: str, target: str | None, status: int, address: str) -> None:
        row = {"key": key, "action": action, "target": target, "status": status}
        with self._database.write_once() as connection:
            connection.execute(self._add, row | {"address": address or None})

    def newest(self, cursor: str | None, limit: int, **equal: str | None) -> Page[AuditEntry]:
        query = select(audit).order_by(audit.c.id.desc()).limit(limit + 1)
        query = query.where(*(audit.c[name] == value for name, value in equal.items() if value))
        query = query.where(audit.c.id < min(int(cursor, 16), 1 << 62)) if cursor else query
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        following = f"{rows[-2].id:x}" if len(rows) > limit else None
        return Page(items=[AuditEntry(**r._asdict()) for r in rows[:limit]], next_cursor=following)

    def expire(self, seconds: float) -> None:
        old = select(audit.c.id).where(audit.c.time < self._database.now - seconds)
        some = delete(audit).where(audit.c.id.in_(old.limit(_CHUNK_SIZE)))
        while True:
            with self._database.write_once() as connection:
                if not connection.execute(some).rowcount:
                    return
