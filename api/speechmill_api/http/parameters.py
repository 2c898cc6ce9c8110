"""Parameters and answers that several routes share."""

from collections.abc import Awaitable, Callable, Iterable
from time import monotonic
from typing import Annotated, Any, TypeVar

from fastapi import Header, Path, Query, Request, Response

from speechmill.schemas.responses import Batch, Job, Page
from speechmill.schemas.schedules import Schedule
from speechmill.transcript.options import digest
from speechmill_api.service import Service

ID_PATTERN = "^[0-9a-f]{32}$"
_MAX_WAIT_SECONDS = 300
_SLICE_SECONDS = 2.0

Id = Annotated[str, Path(pattern=ID_PATTERN)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern="^[0-9a-f]{1,32}$", description="`next_cursor`.")]
Wait = Annotated[
    float,
    Query(
        ge=0,
        allow_inf_nan=False,
        description="Hold the answer this many seconds, 300 at most: until the end or, with "
        "If-None-Match, until any change.",
    ),
]
Words = Annotated[
    bool | None, Query(description="Whether to give word times; by default as the job asked.")
]
Check = Annotated[
    bool,
    Query(description="Refuse a source that is not there, or an output that cannot be written."),
]
Tags = Annotated[str | None, Header(alias="If-None-Match")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=1000,
        description="The same request with the same key returns what the first one made.",
    ),
]
NOT_MODIFIED: dict[int | str, dict[str, Any]] = {304: {"description": "It still has that ETag."}}
ViewT = TypeVar("ViewT", Job, Batch)
ListedT = TypeVar("ListedT", Batch, Schedule)


def page_of(items: list[ListedT], limit: int) -> Page[ListedT]:
    """From a list that was asked for with one item more than the limit."""
    return Page(items=items[:limit], next_cursor=items[-2].id if len(items) > limit else None)


async def polled(
    service: Service,
    request: Request,
    view: ViewT,
    later: Callable[[float], Awaitable[ViewT]],
    wait: float,
    tags: str | None,
) -> Response:
    """`later` gives the view again, after a change or at most so many seconds."""
    deadline = monotonic() + min(wait, _MAX_WAIT_SECONDS)
    known = {tag.strip().removeprefix("W/") for tag in (tags or "").split(",")}
    body = view.model_dump_json()
    while (left := deadline - monotonic()) > 0 and not view.is_finished:
        has_changed = tags and _tag(body) not in known
        if has_changed or service.stopping.is_set() or await request.is_disconnected():
            break
        view = await later(min(left, _SLICE_SECONDS))
        body = view.model_dump_json()
    headers = {"ETag": _tag(body), "Cache-Control": "no-cache"}
    if _tag(body) in known or "*" in known:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


def _tag(body: str) -> str:
    return f'"{digest(body)}"'


def warnings_header(codes: Iterable[str]) -> dict[str, str]:
    """It is there also when it is empty."""
    return {"X-Speechmill-Warnings": ",".join(sorted(set(codes)))}


def body_of(**schemas: str) -> dict[str, Any]:
    """For the OpenAPI page of a route that reads its own body."""
    kinds = {"json": "application/json", "form": "multipart/form-data"}
    content = {
        kinds[kind]: {"schema": {"$ref": f"#/components/schemas/{name}"}}
        for kind, name in schemas.items()
    }
    return {"requestBody": {"required": True, "content": content}}


def text_of(*media_types: str) -> dict[str, Any]:
    return {kind.partition(";")[0]: {"schema": {"type": "string"}} for kind in media_types}


def files_of(*media_types: str) -> dict[str, Any]:
    return {kind: {"schema": FILE_FIELD} for kind in media_types}


FILE_FIELD: dict[str, Any] = {"type": "string", "format": "binary"}
