"""What a request for a job and a request for a batch have in common."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, select

from speechmill.outputs.policy import Policy
from speechmill.store.database import Database
from speechmill.store.errors import RequestKeyError
from speechmill.transcript.options import AnyOptions, kind_of


@dataclass(frozen=True)
class Submission:
    model: str
    options: AnyOptions
    priority: int
    roots: list[str] | None  # None for a command, which may reach anything
    metadata: dict[str, Any] | None = None
    webhook_url: str | None = None
    request_key: str | None = None
    request_digest: str | None = None
    key_id: str | None = None
    policy: Policy = field(default_factory=Policy)

    @property
    def columns(self) -> dict[str, Any]:
        return vars(self) | {
            "kind": kind_of(self.options),
            "options": self.options.model_dump(exclude_defaults=True),
            "policy": self.policy.model_dump(exclude_defaults=True),
            "owed_webhook": self.webhook_url,
        }


def insert_once(
    database: Database,
    connection: Connection,
    table: Table,
    submission: Submission,
    row: dict[str, Any],
) -> str:
    values = row | submission.columns | {"created_at": database.now}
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
                raise RequestKeyError(message)
            return str(first.id)
    return str(made)
