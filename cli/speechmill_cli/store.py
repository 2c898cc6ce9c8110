"""Open the job store for a command."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout
from sqlalchemy.exc import DBAPIError

from speechmill.errors import UsageError
from speechmill.settings import Settings
from speechmill.store.database import Database, database_url
from speechmill_cli.exits import RunError
from speechmill_cli.suspension import suspending_at_rest
from speechmill_migrations.upgrade import upgrade


def store_exists(settings: Settings) -> bool:
    file = Database(database_url(settings)).file
    return file is None or file.exists()


@contextmanager
def open_store(settings: Settings) -> Iterator[Database]:
    url = database_url(settings)
    database = Database(url)
    name = database.file or url.render_as_string(hide_password=True)
    try:
        with suspending_at_rest(database):
            try:
                upgrade(database)
            except (DBAPIError, OSError) as error:
                raise UsageError(f"cannot open the database {name}: {_cause(error)}") from error
            yield database
    except (DBAPIError, Timeout) as error:
        raise RunError(f"the database {name} failed: {_cause(error)}") from error
    finally:
        database.close()


def _cause(error: Exception) -> str:
    if isinstance(error, Timeout):
        return "another speechmill process holds it: resume or end the one that is stopped or hung"
    return str(getattr(error, "orig", error)).strip()
