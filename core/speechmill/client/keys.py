"""The client's calls for keys and the audit log. They need the role admin."""

from collections.abc import Iterator

from speechmill.client.calls import Calls, segment
from speechmill.schemas.access import AuditEntry, Key, NewKey, Role
from speechmill.schemas.responses import Page


class KeyCalls(Calls):
    def create_key(self, name: str, role: Role) -> NewKey:
        return self._view(NewKey, "POST", "/v1/keys", json={"name": name, "role": role})

    def keys(self) -> list[Key]:
        return self._view(Page[Key], "GET", "/v1/keys").items

    def revoke_key(self, key_id: str) -> Key:
        return self._view(Key, "DELETE", f"/v1/keys/{segment(key_id)}")

    def audit(
        self, *, key: str | None = None, action: str | None = None, target: str | None = None
    ) -> Iterator[AuditEntry]:
        """Newest first."""
        return self._pages(Page[AuditEntry], "/v1/audit", key=key, action=action, target=target)
