"""What a request for a job and a request for a batch have in common."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Table, select

from speechmill.errors import ApiError
from speechmill.recipe import AnyOptions, kind_of
from speechmill.store.database import Database


@dataclass(frozen=True)
class Submission:
    model: str
    options: AnyOptions
    priority: int
    roots: list[str]
    metadata: dict[str, Any] | None = None
    webhook_url: str | None = None
    request_key: str | None = None
    request_digest: str | None = None


def insert_once(
    database: Database,
    connection: Connection,
    table: Table,
    submission: Submission,
    row: dict[str, Any],
) -> str:
    values = row | vars(submission)
    values |= {
        "kind": kind_of(submission.options),
        "options": submission.options.model_dump(exclude_defaults=True),
        "owed_webhook": submission.webhook_url,
        "created_at": database.now,
    }
    return insert_keyed(database, connection, table, values)


def insert_keyed(
    database: Database, connection: Connection, table: Table, values: dict[str, Any]
) -> str:
    """Returns the row's id, or that of the row which the same request made before."""
    statement = database.upsert(table).values(values).on_conflict_do_nothing()
    same_key = select(table).where(table.c.request_key == values["request_key"])
    while not (made := connection.scalar(statement.returning(table.c.id))):
        if first := connection.execute(same_key).first():  # unless it was deleted just now
            if first.request_digest != values["request_digest"]:
                message = "this Idempotency-Key was used for a different request"
                raise ApiError(409, "idempotency_conflict", message, "Idempotency-Key")
            return str(first.id)
    return str(made)
