"""Keys, through a server if one answers, or else in the database itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from speechmill.client.client import Client
from speechmill.errors import UsageError
from speechmill.schemas.access import LOCAL, Key, KeyRequest, NewKey, Role
from speechmill.schemas.requests import first_fault
from speechmill.store.access.audit import Audit
from speechmill.store.access.keys import Keys
from speechmill.store.database import Database
from speechmill_cli.actions.archive import open_archive
from speechmill_cli.flags import values
from speechmill_cli.terminal.text import note, say


class _InDatabase:
    """With the client's names."""

    def __init__(self, database: Database) -> None:
        self._keys, self._audit = Keys(database), Audit(database)

    def create_key(self, name: str, role: Role) -> NewKey:
        made = self._keys.create(KeyRequest(name=name, role=role))
        self._audit.add(LOCAL, "create_key", made.id, 201, "")
        return made

    def keys(self) -> list[Key]:
        return self._keys.all()

    def revoke_key(self, key_id: str) -> Key:
        revoked = self._keys.revoke(key_id)
        self._audit.add(LOCAL, "revoke_key", key_id, 200, "")
        return revoked


@contextmanager
def _open(url: str | None, is_local: bool) -> Iterator[Client | _InDatabase]:
    with open_archive(values.settings(), url, is_local, may_be_new=True) as found:
        yield found if isinstance(found, Client) else _InDatabase(found)


def create(name: str, role: str, url: str | None, is_local: bool, *, as_json: bool) -> None:
    try:
        request = KeyRequest.model_validate({"name": name, "role": role})
    except ValidationError as error:
        raise UsageError(": ".join(first_fault(error))) from None
    with _open(url, is_local) as keys:
        made = keys.create_key(request.name, request.role)
    say(made.model_dump_json() if as_json else made.key)
    if not as_json:
        note(f"This is the {made.role} key of {made.name}. Keep it now: it cannot be shown again.")


def show(url: str | None, is_local: bool, *, as_json: bool) -> None:
    with _open(url, is_local) as keys:
        for key in keys.keys():  # noqa: SIM118
            ended = f", revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else ""
            line = f"{key.id}  {key.role:<6}  {key.name}  (made {key.created_at:%Y-%m-%d}{ended})"
            say(key.model_dump_json() if as_json else line)


def revoke(wanted: str, url: str | None, is_local: bool) -> None:
    with _open(url, is_local) as keys:
        found = [key for key in keys.keys() if wanted in (key.id, key.name)]  # noqa: SIM118
        if not found:
            raise UsageError(f"no key has the name or id {wanted!r}: see `speechmill keys list`")
        say(f"Revoked the key of {keys.revoke_key(found[-1].id).name}.")
