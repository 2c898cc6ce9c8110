"""Where finished transcripts are: on a server if one answers, or else in this machine's home."""

from collections.abc import Iterator
from contextlib import contextmanager

from speechmill.client.client import Client
from speechmill.errors import ApiError, UsageError
from speechmill.settings import Settings
from speechmill.store.database import Database
from speechmill_cli.server import connect
from speechmill_cli.store import open_store, store_exists


@contextmanager
def open_archive(
    settings: Settings, url: str | None, is_local: bool, *, may_be_new: bool = False
) -> Iterator[Client | Database]:
    client = None
    if url and is_local:
        raise UsageError("give --server or --local, not both")
    try:
        client = None if is_local else connect(settings, url)
    except ApiError as error:
        is_named = url or "server_url" in settings.model_fields_set
        if is_named or error.code not in ("unreachable", "http_error"):
            raise
    if client:
        yield client
    elif not (may_be_new or store_exists(settings)):
        raise UsageError("nothing has been transcribed here yet; --server names a server to ask")
    else:
        settings.home.mkdir(parents=True, exist_ok=True)
        with open_store(settings) as database:
            yield database
