"""Bring a database to the current schema. Safe when several processes do it at once."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from speechmill.errors import UsageError
from speechmill.store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"speechml")


def upgrade(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", "speechmill_migrations:.")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.write() as connection:
        if database.file is None:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        revision = MigrationContext.configure(connection).get_current_revision()
        if revision is not None and revision not in known:
            raise UsageError(
                f"the database is at schema {revision}, which this release does not know: "
                "upgrade speechmill, or give it a database of its own"
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
