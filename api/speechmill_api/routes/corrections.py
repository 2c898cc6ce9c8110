"""A finished transcript's corrections, its versions, and its mark of being checked."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Row

from speechmill.errors import ApiError
from speechmill.logs import log
from speechmill.schemas.responses import Job, Page, Version
from speechmill.transcript.correction import Correction
from speechmill.transcript.document import Transcript
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.service import Service, TheService, shown

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["corrections"])


@router.patch("/transcript", response_model=Transcript, openapi_extra=p.body_of(json="Correction"))
async def correct_transcript(
    service: TheService, request: Request, job_id: p.Id, words: p.Words = None
) -> Response:
    """Answers with the new version, or with 409 unless `version` is the newest."""
    correction = await read_json(request, Correction)

    def correct() -> str:
        row = _transcribed(service, job_id)
        author = request.state.caller.name
        made = service.corrections.apply(row.result_key, *service.stored(row), correction, author)
        log("transcript_corrected", job_id=job_id, version=made.version)
        return shown(made, row, words).model_dump_json()

    return Response(await run_in_threadpool(correct), media_type="application/json")


@router.get("/versions")
def list_versions(service: TheService, job_id: p.Id) -> Page[Version]:
    """The oldest first. Version 1 is the models' own text."""
    row = _transcribed(service, job_id)
    items = service.corrections.versions(row.result_key, service.stored(row)[1].version)
    return Page(items=items, next_cursor=None)


@router.put("/checked")
def mark_checked(service: TheService, job_id: p.Id) -> Job:
    """Say that a person has listened to it, which takes it off the list of those that need that."""
    return _mark(service, job_id, is_checked=True)


@router.delete("/checked")
def unmark_checked(service: TheService, job_id: p.Id) -> Job:
    return _mark(service, job_id, is_checked=False)


def _mark(service: Service, job_id: str, *, is_checked: bool) -> Job:
    row = service.reader.job(job_id)
    service.stored(row)
    service.corrections.mark(row.result_key, is_checked=is_checked)
    return service.job(job_id)


def _transcribed(service: Service, job_id: str) -> Row[Any]:
    if (row := service.reader.job(job_id)).kind == "synthesize":
        raise ApiError(409, "wrong_kind", "speech has no versions: change its text and speak that")
    return row
