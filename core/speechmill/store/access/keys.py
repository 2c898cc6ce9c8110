"""Named keys and sessions. Their secrets are random, so a plain hash protects them."""

import hashlib
import secrets
from typing import Any

from sqlalchemy import Row, Select, delete, func, select, update

from speechmill.schemas.access import Key, KeyRequest, NewKey
from speechmill.store.database import Database
from speechmill.store.errors import ConflictError, NotFoundError
from speechmill.store.tables import keys, new_id, sessions

SESSION_SECONDS = 14 * 86_400


def hash_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, request: KeyRequest) -> NewKey:
        secret = f"sm_{secrets.token_urlsafe(32)}"
        insert = self._database.upsert(keys).values(
            id=new_id(), secret_hash=hash_of(secret), created_at=self._database.now, **dict(request)
        )
        with self._database.write() as connection:
            row = connection.execute(insert.on_conflict_do_nothing().returning(keys)).first()
        if row is None:
            raise ConflictError("name_taken", f"there is a key named {request.name!r} already")
        return NewKey(**row._asdict(), key=secret)

    def all(self) -> list[Key]:
        """The oldest first, with those that are revoked."""
        with self._database.read() as connection:
            return [Key(**r._asdict()) for r in connection.execute(select(keys).order_by("id"))]

    def revoke(self, key_id: str) -> Key:
        ended = update(keys).values(revoked_at=func.coalesce(keys.c.revoked_at, self._database.now))
        with self._database.write() as connection:
            row = connection.execute(ended.where(keys.c.id == key_id).returning(keys)).first()
            connection.execute(delete(sessions).where(sessions.c.key_id == key_id))
        if row is None:
            raise NotFoundError("key", key_id)
        return Key(**row._asdict())

    def exist(self) -> bool:
        """Also revoked ones: revoking the last must not open the server."""
        return self._first(select(keys.c.id).limit(1)) is not None

    def with_secret(self, secret: str) -> Key | None:
        return self._valid(select(keys).where(keys.c.secret_hash == hash_of(secret)))

    def with_id(self, key_id: str) -> Key | None:
        return self._valid(select(keys).where(keys.c.id == key_id))

    def sign_in(self, key_id: str) -> str:
        """Returns the session's secret."""
        secret, now = secrets.token_urlsafe(32), self._database.now
        row = {"secret_hash": hash_of(secret), "key_id": key_id}
        with self._database.write() as connection:
            connection.execute(delete(sessions).where(sessions.c.expires_at < now))
            connection.execute(sessions.insert().values(expires_at=now + SESSION_SECONDS, **row))
        return secret

    def sign_out(self, secret: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(sessions).where(sessions.c.secret_hash == hash_of(secret)))

    def signed_in(self, secret: str) -> str | None:
        """The id of the session's key."""
        own = sessions.c.secret_hash == hash_of(secret), sessions.c.expires_at > self._database.now
        row = self._first(select(sessions.c.key_id).where(*own))
        return row.key_id if row else None

    def _valid(self, query: Select[Any]) -> Key | None:
        row = self._first(query.where(keys.c.revoked_at.is_(None)))
        return Key(**row._asdict()) if row else None

    def _first(self, query: Select[Any]) -> Row[Any] | None:
        with self._database.read() as connection:
            return connection.execute(query).first()
