"""The service's id, which ties one database to one storage and to its own queues."""

from sqlalchemy import select

from speechmill.errors import UsageError
from speechmill.places.storage import Storage
from speechmill.store.database import Database
from speechmill.store.tables import new_id, service


def service_id(database: Database, storage: Storage, *, is_api: bool) -> str:
    """The API's storage is the right one. A worker with another would succeed into nowhere."""
    insert = database.upsert(service).values(number=1, id=new_id()).on_conflict_do_nothing()
    with database.write() as connection:
        is_first = connection.scalar(insert.returning(service.c.id)) is not None
        found: str = connection.execute(select(service.c.id)).scalar_one()
        if is_first or is_api:
            storage.mark(found)
    if not storage.is_marked(found):
        raise UsageError(
            "SPEECHMILL_STORAGE_URL is not the storage of this database's service: "
            "give the worker the same as `speechmill serve` has"
        )
    return found
