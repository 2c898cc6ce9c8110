"""/v1/batches"""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from speechmill.errors import ApiError
from speechmill.logs import log
from speechmill.outputs.report import render_report, render_summaries, render_whole
from speechmill.schemas.requests import BatchRequest, Order
from speechmill.schemas.responses import Batch, BatchState, Page, SkippedFile, Summary
from speechmill_api.access.admission import check_places
from speechmill_api.access.callers import TheCaller
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.service import Service, TheService

router = APIRouter(prefix="/v1/batches", tags=["batches"])
_REPORT_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
}


@router.post("", status_code=202, openapi_extra=p.body_of(json="BatchRequest"))
async def submit_batch(
    service: TheService,
    caller: TheCaller,
    request: Request,
    response: Response,
    key: p.IdempotencyKey = None,
    check: p.Check = False,
) -> Batch:
    """It is listed in the background."""
    given = await read_json(request, BatchRequest)
    if given.options.doubt_over is not None and not given.output:
        message = "options.doubt_over: give the output that holds the transcripts to be redone"
        raise ApiError(400, "invalid_request", message, "options.doubt_over")

    def submit() -> Batch:
        origin = service.admission.origin(given)
        submission = service.admission.submission(given, key, caller=caller)
        if check:
            check_places(service.storage.places, origin)
        return _batch(service, service.batches.submit(submission, origin))

    batch = await run_in_threadpool(submit)
    log("batch_submitted", batch_id=batch.id)
    response.headers["Location"] = f"/v1/batches/{batch.id}"
    return batch


@router.get("")
def list_batches(
    service: TheService,
    caller: TheCaller,
    state: BatchState | None = None,
    limit: p.Limit = 100,
    cursor: p.Cursor = None,
) -> Page[Batch]:
    """Newest first."""
    items = service.reader.newest_batches(
        state, cursor, limit + 1, service.served(), owner=caller.owner
    )
    return p.page_of(items, limit)


@router.get("/{batch_id}", response_model=Batch, responses=p.NOT_MODIFIED)
async def get_batch(
    service: TheService, request: Request, batch_id: p.Id, wait: p.Wait = 0, tags: p.Tags = None
) -> Response:
    batch, later = await service.batch_reads.current(batch_id), service.batch_reads.later
    return await p.polled(service, request, batch, partial(later, batch_id), wait, tags)


@router.get("/{batch_id}/skipped")
def list_skipped(service: TheService, batch_id: p.Id) -> Page[SkippedFile]:
    """What a schedule's run gave no job: the first 1,000 files for each reason but `unchanged`."""
    service.reader.require_batch(batch_id)
    return Page(items=service.reader.skips(batch_id), next_cursor=None)


@router.post("/{batch_id}/pause")
def pause_batch(service: TheService, batch_id: p.Id) -> Batch:
    """Running jobs are handed back, and keep their finished windows."""
    service.batches.pause(batch_id)
    return _batch(service, batch_id)


@router.post("/{batch_id}/resume")
def resume_batch(service: TheService, batch_id: p.Id) -> Batch:
    service.batches.resume(batch_id)
    return _batch(service, batch_id)


@router.post("/{batch_id}/cancel")
def cancel_batch(service: TheService, batch_id: p.Id) -> Batch:
    service.batches.cancel(batch_id)
    return _batch(service, batch_id)


@router.post("/{batch_id}/retry")
def retry_batch(service: TheService, batch_id: p.Id) -> Batch:
    """Queue the failed jobs again. A cancelled or failed batch also takes up all the rest."""
    service.outbox.collect(batch_id)
    service.batches.retry(batch_id, service.settings.allowed_roots)
    return _batch(service, batch_id)


@router.get(
    "/{batch_id}/report",
    response_class=StreamingResponse,
    responses={200: {"content": p.text_of(*_REPORT_TYPES.values())}},
)
def get_report(
    service: TheService,
    batch_id: p.Id,
    format: Literal["jsonl", "csv", "json"] = "jsonl",
    order: Order = "listing",
) -> StreamingResponse:
    """A line for each job: source, state, error, warnings, job_id, metadata, doubt and rank.

    As `json` it is one object: the summary's fields, and those lines as `files`.
    """
    service.reader.require_batch(batch_id)
    lines = service.reader.report(batch_id, order)
    if format == "json":
        pieces = render_whole(_batch(service, batch_id), lines)
    else:
        pieces = render_report(lines, as_csv=format == "csv")
    return StreamingResponse(pieces, media_type=_REPORT_TYPES[format])


@router.get(
    "/{batch_id}/summary",
    response_model=Summary,
    responses={200: {"content": p.text_of(_REPORT_TYPES["csv"])}},
)
def get_summary(
    service: TheService, batch_id: p.Id, format: Literal["json", "csv"] = "json"
) -> Response:
    """The batch's `summary`, after its id, state, source and times."""
    text = render_summaries([_batch(service, batch_id)], as_csv=format == "csv")
    return Response(text, media_type=_REPORT_TYPES[format])


def _batch(service: Service, batch_id: str) -> Batch:
    return service.reader.batch(batch_id, service.served())
