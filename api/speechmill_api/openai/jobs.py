"""A call to one of OpenAI's routes is a job of the highest priority, which it waits for."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Row

from speechmill.errors import NOT_MEDIA, ApiError, ErrorCode
from speechmill.schemas.responses import Job, JobState
from speechmill.store.batches.submission import Submission
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import digest
from speechmill_api.errors import error_response
from speechmill_api.service import Service

_JOIN_SECONDS = 3600
_NO_WORKER_SECONDS = 8
_CALLERS_FAULTS = NOT_MEDIA | {ErrorCode.TOO_LONG, ErrorCode.INVALID_OPTIONS, ErrorCode.UNSPEAKABLE}
ItemT = TypeVar("ItemT")


def joinable(service: Service, submission: Submission, content: str) -> Submission:
    """OpenAI's clients repeat a slow call with no key to say so. The content is its key."""
    key = digest("openai", content, submission.model, submission.options.model_dump())
    key = digest(key, submission.key_id) if submission.key_id else key
    service.jobs.free_request_key(key, _JOIN_SECONDS)
    return replace(submission, request_key=key, request_digest=key)


async def refusal(service: Service, error: ApiError, job_id: str, key: str | None) -> Response:
    is_final = error.status != 503
    if key and error.code in ("result_gone", ErrorCode.NOT_FOUND):  # storage lost the job's files
        await run_in_threadpool(service.jobs.free_request_key, key, -1)
        is_final = False
    headers = {"X-Request-Id": job_id, "X-Should-Retry": str(not is_final).lower()}
    return error_response(error, headers)


async def until_result(
    service: Service,
    job_id: str,
    follow: Callable[[Service, Row[Any]], AsyncIterator[Job | ItemT]],
) -> AsyncIterator[ItemT]:
    """Ends with the result, or raises."""
    row = await run_in_threadpool(service.job_row, job_id)
    if row.state in (JobState.FAILED, JobState.CANCELLED) and row.error_code not in NOT_MEDIA:
        await run_in_threadpool(service.jobs.retry, job_id, service.settings.allowed_roots)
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
