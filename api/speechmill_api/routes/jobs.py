"""/v1/jobs"""

import json
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from speechmill.errors import ApiError
from speechmill.formats.table import AUDIO_FORMATS, FORMATS, TEXT_FORMATS, FormatName
from speechmill.logs import log
from speechmill.schemas.requests import (
    JobOptions,
    JobRequest,
    Order,
    SpeechJobOptions,
    UploadRequest,
)
from speechmill.schemas.responses import Job, JobState, Page
from speechmill.store.batches.submission import Submission
from speechmill.store.reader import START, Position, job_filters
from speechmill.store.tables import new_id
from speechmill.transcript.document import Transcript, tidy
from speechmill.transcript.speech import Speech
from speechmill_api.access.admission import audio_format
from speechmill_api.access.callers import TheCaller
from speechmill_api.errors import KNOWN, as_api_error, error_body, invalid
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import Form, is_form, read_json
from speechmill_api.http.events import HEARTBEAT, EventStream, Text, event, follow
from speechmill_api.http.speech_responses import Said, audio_response, follow_speech, step_events
from speechmill_api.http.uploads import submit_upload
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
_OPTION_FIELDS = {*JobOptions.model_fields, *SpeechJobOptions.model_fields}
_RESULTS = p.text_of(
    *(each.media_type for each in TEXT_FORMATS.values() if each.name != "json")
) | p.files_of(*(each.media_type for each in AUDIO_FORMATS.values()))


@router.post("", status_code=202, openapi_extra=p.body_of(json="JobRequest", form="JobForm"))
async def submit_job(
    service: TheService,
    caller: TheCaller,
    request: Request,
    response: Response,
    key: p.IdempotencyKey = None,
) -> Job:
    """From a `source` or a `text`, or from a form with a `file`."""

    def admit(form: Form) -> tuple[Submission, str | None]:
        given = _from_form(form)
        return service.admission.submission(given, key, form.sha256, caller=caller), audio_format(
            given
        )

    def submit(given: JobRequest) -> str:
        entry = service.admission.entry(given, job_id := new_id())
        return service.jobs.submit(
            job_id, service.admission.submission(given, key, caller=caller), entry
        )

    if is_form(request):
        job_id = await submit_upload(service, request, admit)
    else:
        job_id = await run_in_threadpool(submit, await read_json(request, JobRequest))
    log("job_submitted", job_id=job_id)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return await run_in_threadpool(service.job, job_id)


@router.get("")
def list_jobs(
    service: TheService,
    caller: TheCaller,
    batch: Annotated[
        str | None, Query(pattern=f"{p.ID_PATTERN}|^none$", description="An id, or `none`.")
    ] = None,
    state: JobState | None = None,
    warning: Annotated[
        str | None, Query(pattern="^[a-z_]{1,32}$", description="A warning's code, or `any`.")
    ] = None,
    checked: Annotated[bool | None, Query(description="Whether a person has checked it.")] = None,
    order: Annotated[
        Order | None, Query(description="Of a batch. `doubt`: most in need of a listen first.")
    ] = None,
    limit: p.Limit = 100,
    cursor: p.Cursor = None,
) -> Page[Job]:
    """Newest first; a batch's in the order of listing. Skipped files only if asked for."""
    service.served()
    filters = job_filters(
        only_single=batch == "none", warning=warning, checked=checked, owner=caller.owner
    )
    states = [state] if state else None
    if batch is None or batch == "none":
        if order:
            raise ApiError(400, "invalid_request", "order: give the id of a batch too", "order")
        rows = service.reader.newest_jobs(state, cursor, limit + 1, *filters)
        cursors = [row.id for row in rows]
    elif order == "doubt":
        service.reader.require_batch(batch)
        position = Position.of_cursor(cursor) if cursor else START
        rows = service.reader.worst_jobs(batch, states, position, limit + 1, *filters)
        cursors = [Position(row.doubt, row.number).cursor for row in rows]
    else:
        service.reader.require_batch(batch)
        after = min(int(cursor, 16), 1 << 62) if cursor else -1
        rows = service.reader.batch_jobs(batch, states, after, limit + 1, *filters)
        cursors = [f"{row.number:x}" for row in rows]
    next_cursor = cursors[limit - 1] if len(rows) > limit else None
    return Page(items=list(map(service.view, rows[:limit])), next_cursor=next_cursor)


@router.get("/{job_id}", response_model=Job, responses=p.NOT_MODIFIED)
async def get_job(
    service: TheService, request: Request, job_id: p.Id, wait: p.Wait = 0, tags: p.Tags = None
) -> Response:
    row = await run_in_threadpool(service.job_row, job_id)

    async def later(seconds: float) -> Job:
        nonlocal row
        row = await service.watcher.changed(row, seconds)
        return service.view(row)

    return await p.polled(service, request, service.view(row), later, wait, tags)


@router.get(
    "/{job_id}/result",
    response_model=Transcript | Speech,
    responses={200: {"content": _RESULTS}},
)
def get_result(
    service: TheService,
    job_id: p.Id,
    format: FormatName | None = None,
    version: Annotated[int | None, Query(ge=1, description="By default the newest.")] = None,
    words: p.Words = None,
) -> Response:
    """409 unless the job has succeeded. By default a transcript's JSON, or a synthesis's audio."""
    row = service.reader.job(job_id)
    name = format or ((row.audio_format or "wav") if row.kind == "synthesize" else "json")
    if name in AUDIO_FORMATS:
        return audio_response(service, row, name)
    return Response(
        TEXT_FORMATS[name].render(service.transcript(row, version, words)),
        media_type=FORMATS[name].media_type,
    )


@router.get("/{job_id}/events", response_class=EventStream)
async def get_events(
    service: TheService,
    job_id: p.Id,
    last_id: Annotated[
        str | None, Header(alias="Last-Event-ID", pattern=r"^([0-9a-f]{8}-[0-9]{1,9})?$")
    ] = None,
) -> EventStream:
    """Server-sent events: `job`, `segment`, `reset`, and last of all `done` or `error`.

    A synthesis has `text` and `audio` in place of `segment`: one of each for every step.
    """
    row = await run_in_threadpool(service.job_row, job_id)

    async def events() -> AsyncIterator[str]:
        tag, _, number = (last_id or "").partition("-")
        num_known = int(number or -1) + 1
        is_speech = row.kind == "synthesize"
        items = follow_speech(service, row, tag, num_known) if is_speech else follow(service, row)
        try:
            async for item in items:
                if isinstance(item, Text | Said):
                    if tag and tag != item.result_key[:8]:
                        num_known = 0
                        yield event({}, "reset")
                    tag = item.result_key[:8]
                    if isinstance(item, Said):
                        yield step_events(item)
                    elif item.number >= num_known:
                        segment = tidy(item.segment).model_dump()
                        yield event(segment, "segment", f"{tag}-{item.number}")
                elif isinstance(item, Job):
                    yield event(item.model_dump(mode="json"), "done" if item.is_finished else "job")
                elif item is None:
                    yield HEARTBEAT
        except KNOWN as error:
            yield event(error_body(as_api_error(error)), "error")

    return EventStream(events())


@router.post("/{job_id}/cancel")
def cancel_job(service: TheService, job_id: p.Id) -> Job:
    service.jobs.cancel(job_id)
    return service.job(job_id)


@router.post("/{job_id}/retry")
def retry_job(service: TheService, job_id: p.Id) -> Job:
    """Queue a failed or cancelled job again. It keeps its finished windows."""
    for owner in filter(None, (job_id, service.reader.job(job_id).batch_id)):
        service.outbox.collect(owner)
    service.jobs.retry(job_id, service.settings.allowed_roots)
    return service.job(job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(service: TheService, job_id: p.Id) -> None:
    """Stops it, and removes its upload and its result. Sources and a batch's outputs stay."""
    service.outbox.collect(job_id)
    service.trash.destroy_or_leave(service.jobs.delete(job_id))


def _from_form(form: Form) -> UploadRequest:
    """An option may be a part of its own, as curl's -F gives it, or be in `options`, as JSON."""
    given: dict[str, Any] = {name: values[-1] for name, values in form.fields.items() if values[-1]}
    if "vocabulary" in form.fields:  # a part for each term, or one for all
        given["vocabulary"] = form.fields["vocabulary"]
    for name in ("channel_names", "redact"):
        if len(form.fields.get(name, ())) > 1:
            given[name] = form.fields[name]
    for name in {"options", "metadata"} & given.keys():
        try:
            given[name] = json.loads(given[name])
        except (ValueError, RecursionError) as error:
            raise ApiError(400, "invalid_request", f"{name}: not JSON: {error}", name) from error
    flat = {name: given.pop(name) for name in _OPTION_FIELDS if name in given}
    if isinstance(given.setdefault("options", {}), dict):
        given["options"] |= flat
    try:
        return UploadRequest.model_validate(given)
    except ValidationError as error:
        raise invalid(error) from error


def form_schema() -> dict[str, Any]:
    fields = UploadRequest.model_json_schema()["properties"]
    as_json = {
        name: {"type": "string", "description": "A JSON object."}
        for name in ("options", "metadata")
    }
    speech, options = (
        form.model_json_schema()["properties"] for form in (SpeechJobOptions, JobOptions)
    )
    properties = {"file": p.FILE_FIELD} | fields | as_json | speech | options
    return {"type": "object", "required": ["file"], "properties": properties}
