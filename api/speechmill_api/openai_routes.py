"""OpenAI's audio routes. Each call is a job of the highest priority, which it waits for."""

import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from speechmill.errors import NOT_MEDIA, ApiError, ErrorCode
from speechmill.recipe import digest
from speechmill.render import MEDIA_TYPES
from speechmill.schemas import Job, JobState
from speechmill.store.submission import Submission
from speechmill.transcript import Transcript, continuation
from speechmill_api import parameters as p
from speechmill_api.admission import OPENAI_MODEL
from speechmill_api.bodies import Form
from speechmill_api.errors import KNOWN, as_api_error, error_body, error_response
from speechmill_api.following import HEARTBEAT, EventStream, Text, event, follow
from speechmill_api.openai_formats import (
    Answer,
    AudioForm,
    VerboseAnswer,
    answer,
    done_event,
    read_call,
)
from speechmill_api.service import Service, TheService
from speechmill_api.uploads import submit_upload

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])
_JOIN_SECONDS = 3600
_NO_WORKER_SECONDS = 8
_CALLERS_FAULTS = NOT_MEDIA | {ErrorCode.TOO_LONG, ErrorCode.INVALID_OPTIONS}
_TEXTS = [MEDIA_TYPES[name] for name in ("txt", "srt", "vtt")]
_AUDIO_ROUTE: dict[str, Any] = {
    "response_model": Answer | VerboseAnswer,
    "responses": {200: {"content": p.text_of(*_TEXTS, EventStream.media_type)}},
    "openapi_extra": p.body_of(form="AudioForm"),
}
Item = Text | Transcript | None


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "speechmill"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelCard]


@router.get("/models")
async def list_models(service: TheService) -> ModelList:
    """The first is the default."""
    return ModelList(data=[ModelCard(id=n) for n in (*service.admission.models, OPENAI_MODEL)])


@router.get("/models/{model:path}")
async def get_model(service: TheService, model: str) -> ModelCard:
    if model not in (*service.admission.models, OPENAI_MODEL):
        raise ApiError(404, "model_not_found", f"the model {model!r} is not offered", "model")
    return ModelCard(id=model)


@router.post("/audio/transcriptions", **_AUDIO_ROUTE)
async def create_transcription(service: TheService, request: Request) -> Response:
    return await _call(service, request, "transcribe")


@router.post("/audio/translations", **_AUDIO_ROUTE)
async def create_translation(service: TheService, request: Request) -> Response:
    return await _call(service, request, "translate")


async def _call(
    service: Service, request: Request, task: Literal["transcribe", "translate"]
) -> Response:
    call, key = AudioForm(), ""

    def admit(form: Form) -> Submission:
        nonlocal call, key
        call, given = read_call(form, task)
        submission = service.admission.submission(given, None)
        # OpenAI's clients repeat a slow call with no key to say so. The content is its key.
        key = digest("openai", form.sha256, submission.model, submission.options.model_dump())
        service.singles.free_request_key(key, _JOIN_SECONDS)
        return replace(submission, request_key=key, request_digest=key)

    job_id = await submit_upload(service, request, admit)
    headers = {"X-Request-Id": job_id}
    items = _items(service, job_id)
    try:
        # A stream begins with its first item, so that a bad file is refused with a status.
        item = await anext(items)
        while not call.stream and not isinstance(item, Transcript):
            if item is None and await request.is_disconnected():
                return Response(status_code=499)  # the job goes on, for the client's next try
            item = await anext(items)
    except ApiError as error:
        is_final = error.status != 503
        if error.code in (
            "result_gone",
            ErrorCode.NOT_FOUND,
        ):  # storage lost the joined job's files
            await run_in_threadpool(service.singles.free_request_key, key, -1)
            is_final = False
        return error_response(error, headers | {"X-Should-Retry": str(not is_final).lower()})
    if call.stream or not isinstance(item, Transcript):
        response: Response = EventStream(_deltas(item, items, translated=task == "translate"))
    else:
        response = await run_in_threadpool(answer, item, call.response_format)
    response.headers.update(headers)
    return response


async def _items(service: Service, job_id: str) -> AsyncIterator[Item]:
    """Ends with the transcript, or raises."""
    row = await run_in_threadpool(service.job_row, job_id)
    if row.state in (JobState.FAILED, JobState.CANCELLED) and row.error_code not in NOT_MEDIA:
        await run_in_threadpool(service.singles.retry, job_id, [])
        row = await run_in_threadpool(service.job_row, job_id)
    job, served_at = service.view(row), time.monotonic()
    async for item in follow(service, row):
        if not job.notice or service.is_loading():
            served_at = time.monotonic()
        if isinstance(item, Job):
            job = item
        elif job.notice and time.monotonic() - served_at > _NO_WORKER_SECONDS:
            raise ApiError(503, job.notice.code, job.notice.message)
        else:
            yield item
        if isinstance(item, Transcript):
            return
    if job.state == JobState.FAILED and job.error:
        status = 400 if job.error.code in _CALLERS_FAULTS else 500
        raise ApiError(status, job.error.code, job.error.message)
    if job.state == JobState.CANCELLED:
        raise ApiError(409, "cancelled", f"the job {job_id} was cancelled")
    raise ApiError(503, "stopping", "the server is stopping; the same call will join the job")


async def _deltas(
    item: Item, items: AsyncIterator[Item], *, translated: bool
) -> AsyncIterator[str]:
    def delta(text: str) -> str:
        return event({"type": "transcript.text.delta", "delta": text})

    num_sent = 0
    try:
        while not isinstance(item, Transcript):
            if item is None:
                yield HEARTBEAT
            elif not item.is_of_result:  # the result's own text has the exact spacing
                text = continuation(item.segment, translated=translated)
                yield delta(text := text if num_sent else text.lstrip())
                num_sent += len(text)
            item = await anext(items)
    except KNOWN as error:
        yield event(error_body(as_api_error(error)))
        return
    if rest := item.text[num_sent:]:
        yield delta(rest)
    yield event(done_event(item))
    yield "data: [DONE]\n\n"


def form_schema() -> dict[str, Any]:
    properties = {"file": p.FILE_FIELD} | AudioForm.model_json_schema()["properties"]
    return {"type": "object", "required": ["file"], "properties": properties}
