"""Keys, and the log of what was done with them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

Role = Literal["submit", "read", "edit", "admin"]
LOCAL = "local"  # the name of a caller on this machine, while there are no keys
_MAX_NAME_CHARACTERS = 100


def _lower_case(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="Of the person or program. The audit log shows it.")
    role: Annotated[Role, BeforeValidator(_lower_case)]

    @field_validator("name")
    @classmethod
    def _plain(cls, given: str) -> str:
        name = " ".join(given.split())
        if not (0 < len(name) <= _MAX_NAME_CHARACTERS and name.isprintable()):
            raise ValueError(f"give 1 to {_MAX_NAME_CHARACTERS} printable characters")
        first, _, rest = name.lower().partition(" ")
        if name.lower() in (LOCAL, "speechmill") or (first == "key" and rest.isdecimal()):
            raise ValueError(f"{name!r} stands for a caller without a named key")
        return name


class Key(BaseModel):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str = Field(description="The secret, which is shown only this once.")


class AuditEntry(BaseModel):
    time: datetime
    key: str = Field(description="Its name. `key 2` is the second of SPEECHMILL_API_KEYS.")
    action: str = Field(description="The route's `operationId`.")
    target: str | None = Field(description="The id of the job, batch, schedule or key.")
    status: int = Field(description="Of the HTTP answer.")
    address: str | None = Field(description="That the request came from, which may be a proxy's.")
