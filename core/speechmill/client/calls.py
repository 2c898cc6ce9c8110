"""How the client spells a request and reads its answer."""

import os
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from speechmill.client.connection import Connection
from speechmill.errors import ApiError
from speechmill.schemas.requests import JobOptions, SpeechJobOptions
from speechmill.schemas.responses import Page
from speechmill.transcript.options import Kind

_PAGE_SIZE = 500
Options = JobOptions | SpeechJobOptions | Mapping[str, Any] | None
Place = str | os.PathLike[str] | None
_ModelT = TypeVar("_ModelT", bound=BaseModel)


class Calls:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.call

    def _view(self, kind: type[_ModelT], method: str, path: str, **more: Any) -> _ModelT:
        return kind.model_validate_json(self._call(method, path, **more).content)

    def _pages(
        self, kind: type[Page[_ModelT]], path: str, **filters: str | None
    ) -> Iterator[_ModelT]:
        params = {name: value for name, value in filters.items() if value}
        while True:
            page = self._view(kind, "GET", path, params=params | {"limit": str(_PAGE_SIZE)})
            yield from page.items
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor


def submission(
    kind: Kind,
    options: Options,
    priority: int,
    metadata: Mapping[str, Any] | None,
    webhook_url: str | None,
) -> dict[str, Any]:
    body = {
        "kind": kind,
        "options": _options(options),
        "priority": priority,
        "metadata": dict(metadata or {}),
    }
    return body | ({"webhook_url": webhook_url} if webhook_url else {})


def batch_fields(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as the API takes them. None is kept."""
    body = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in arguments.items()
    }
    if body.get("options") is not None:
        options = body["options"]  # a default that was set on purpose undoes a schedule's value
        is_model = isinstance(options, BaseModel)
        body["options"] = {
            k: v for k, v in dict(options).items() if not is_model or k in options.model_fields_set
        }
    if "formats" in body:
        body["options"] = (body.get("options") or {}) | {"formats": body.pop("formats")}
    return body


def once(key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": quote(key, safe="!#$&'()*+,/:;=?@[] ") if key else uuid.uuid4().hex}


def segment(identifier: str) -> str:
    if not (identifier.isascii() and identifier.isalnum()):
        raise ApiError(404, "not_found", f"{identifier!r} is not an id")
    return identifier


def job_path(job_id: str) -> str:
    return f"/v1/jobs/{segment(job_id)}"


def _options(options: Options) -> dict[str, Any]:
    if isinstance(options, BaseModel):
        return options.model_dump(exclude_defaults=True)
    return dict(options or {})
