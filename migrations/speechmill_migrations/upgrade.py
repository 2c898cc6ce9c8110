"""Bring a database to the current schema. Safe when several processes do it at once."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from speechmill.errors import UsageError
from speechmill.store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"speechml")


def upgrade(database: Database) -> None:
    with database.write() as connection:
        if database.file is None:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        if not is_current(connection):
            config = _config()
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def is_current(connection: Connection) -> bool:
    """Raises UsageError for the schema of a later release."""
    known = [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in known:
        raise UsageError(
            f"the database is at schema {revision}, which this release does not know: "
            "upgrade speechmill, or give it a database of its own"
        )
    return revision == known[0]


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "speechmill_migrations:.")
    return config
