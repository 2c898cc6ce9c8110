"""/v1/jobs/{id}/audio"""

import logging
import re
from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy import Row

from speechmill import locations
from speechmill.errors import ApiError, ErrorCode, JobError
from speechmill.formats.headerless import headerless_of, recording_hash
from speechmill.logs import log
from speechmill.places.base import sha256_of
from speechmill.places.storage import Storage, samples_key, upload_key
from speechmill.schemas.responses import JobState
from speechmill_api.errors import error_response
from speechmill_api.http import parameters as p
from speechmill_api.playback.recordings import Recordings, Source
from speechmill_api.playback.sound import silenced, wav_bytes
from speechmill_api.service import Service, TheService, options_of

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
_CHUNK_BYTES = 1 << 18
_NUM_HASHES = 256
_FLAWS = {"damaged", "truncated", "other_tracks"}
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
_HEADERS = {
    "Accept-Ranges": "bytes",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; media-src 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_CONTENT = p.files_of(*(f"audio/{name}" for name in ("wav", "mpeg", "mp4", "ogg", "flac")))


@router.get(
    "/{job_id}/audio",
    response_class=StreamingResponse,
    responses={200: {"content": _CONTENT}, 206: {"content": _CONTENT, "description": "A range."}},
)
async def get_audio(
    service: TheService,
    request: Request,
    job_id: p.Id,
    format: Literal["auto", "wav"] = "auto",
    wanted: Annotated[str | None, Header(alias="Range")] = None,
) -> Response:
    """The recording of a job that has succeeded, on its transcript's clock.

    It is the source itself if browsers seek in that exactly, and otherwise 16 kHz mono WAV.
    It is silent where the text is redacted. Of a synthesis it is the speech, as WAV.
    """
    recordings: Recordings = request.app.state.recordings
    row = await run_in_threadpool(service.reader.job, job_id)
    try:
        silences = await run_in_threadpool(_silences, service, row)
        as_wav = format == "wav" or bool(silences)
        source = await run_in_threadpool(_source, service, row, as_wav=as_wav)
        kind, size = await recordings.use(source, lambda sound: (sound.media_type, sound.size))
    except JobError as error:
        raise _explained(error, locations.display(row.source)) from error
    span = _span(wanted, size)
    start, end = span or (0, size)
    if start >= end:
        refusal = ApiError(416, "range_not_satisfiable", f"the audio has {size} bytes", "Range")
        return error_response(refusal, {"Content-Range": f"bytes */{size}"})

    async def chunks() -> AsyncIterator[bytes]:
        offset = start
        try:
            while offset < end and not service.stopping.is_set():
                chunk = await _read(recordings, source, offset, min(_CHUNK_BYTES, end - offset))
                yield silenced(chunk, offset, silences)
                offset += len(chunk)
        except JobError as error:
            log("audio_broke_off", logging.WARNING, job_id=job_id, error=error.message)

    headers = _HEADERS | {"Content-Length": str(end - start)}
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    return StreamingResponse(chunks(), 206 if span else 200, headers, kind)


async def _read(recordings: Recordings, source: Source, offset: int, size: int) -> bytes:
    """Empty while decoding has not got there, which lets a listener who has left be noticed."""
    chunk = await recordings.use(source, lambda sound: sound.read(offset, size))
    if chunk == b"":
        raise JobError(ErrorCode.SOURCE_CHANGED, "the source has become shorter")
    return chunk or b""


def _silences(service: Service, row: Row[Any]) -> tuple[range, ...]:
    """Without its transcript there is no telling what must not be heard, so that raises."""
    if row.kind == "synthesize" or row.state != JobState.SUCCEEDED:
        return ()
    if not (key := service.reader.storage_key(row.result_key)):
        service.stored(row)
    return _silences_of(service, row.id, key)


@lru_cache(_NUM_HASHES)
def _silences_of(service: Service, job_id: str, _storage_key: str | None) -> tuple[range, ...]:
    _, transcript = service.stored(service.reader.job(job_id))
    return tuple(
        wav_bytes(each.start, each.end, transcript.duration) for each in transcript.redactions
    )


def _source(service: Service, row: Row[Any], *, as_wav: bool) -> Source:
    if row.state != JobState.SUCCEEDED:
        raise ApiError(409, "no_result", f"the job's state is {row.state}")
    places, version, content_hash = service.storage.places, None, None
    if is_speech := row.kind == "synthesize":
        uri = service.storage.uri(samples_key(service.reader.storage_key(row.result_key) or ""))
    elif locations.is_upload(row.source):
        uri = service.storage.uri(upload_key(row.id))
    else:
        uri, version, content_hash = service.reader.recording(row)
        places = places.within(service.settings.allowed_roots)
    # Asked each time, since the recording may still be open from before.
    current = places.version(uri)
    if current is None and not locations.is_web(uri):
        raise JobError(ErrorCode.NOT_FOUND, "the source is gone")
    if current and version and current != version:
        if not content_hash or _hash_of(service.storage, uri, current) != content_hash:
            raise JobError(ErrorCode.SOURCE_CHANGED, "the source has changed")
        version = current
    form, tracks = None if is_speech else headerless_of(row.source), options_of(row).get("tracks")
    is_intact = _FLAWS.isdisjoint(row.warnings or []) and not (form or tracks)
    return Source(
        uri, version, row.audio_seconds, is_intact, as_wav, places, is_speech, form, tracks
    )


@lru_cache(_NUM_HASHES)
def _hash_of(storage: Storage, uri: str, version: str) -> str | None:
    """A browser asks for many ranges, and the file is read through only for the first."""
    with storage.places.open(uri) as opened:
        return recording_hash(sha256_of(opened.file), uri) if opened.version == version else None


def _explained(error: JobError, name: str) -> ApiError:
    match error.code:
        case ErrorCode.NOT_ALLOWED:
            advice = "add its folder to that setting, and restart the server, to play it"
            return ApiError(403, "not_allowed", f"{error.message}: {advice}")
        case ErrorCode.NOT_FOUND:
            return ApiError(410, "source_gone", f"{name} is gone, or this server cannot see it")
        case ErrorCode.SOURCE_CHANGED:
            message = f"{name} has changed since it was transcribed, so the text may not match it"
            return ApiError(409, "source_changed", message)
        case ErrorCode.READ_FAILED:
            return ApiError(503, "storage_unavailable", error.message)
    return ApiError(409, error.code, error.message)


def _span(header: str | None, size: int) -> tuple[int, int] | None:
    """None for all of it, which HTTP lets a server answer to several ranges or a malformed one."""
    if not (match := _RANGE.fullmatch((header or "").strip())) or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return max(0, size - int(last)), size
    return int(first), min(int(last) + 1, size) if last else size
