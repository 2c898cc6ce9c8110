"""OpenAI's /v1/audio/speech."""

import base64
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError, field_validator
from sqlalchemy import Row

from speechmill.errors import ApiError
from speechmill.formats.audio import LiveEncoder
from speechmill.formats.table import AUDIO_FORMATS, AudioFormatName
from speechmill.outputs.policy import OPENAI_SPEECH_MODELS
from speechmill.schemas.requests import MAX_PRIORITY, JobRequest, Spoken
from speechmill.schemas.responses import Job, JobState
from speechmill.settings import KOKORO, PIPER
from speechmill.store.errors import StoreError
from speechmill.store.tables import new_id
from speechmill.transcript.speech import Speech
from speechmill_api.errors import KNOWN, as_api_error, error_body, invalid
from speechmill_api.guards.unknown_parameters import OPENAI_TAG
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.http.events import HEARTBEAT, EventStream, changes, event
from speechmill_api.http.speech_responses import Said, audio_response, follow_speech
from speechmill_api.openai.jobs import joinable, refusal, until_result
from speechmill_api.service import Service, TheService

router = APIRouter(prefix="/v1", tags=[OPENAI_TAG])
_IGNORED = "instructions_ignored"
_OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"
Item = Said | Speech | None


class SpeechCall(BaseModel):
    model: str = Field(default=OPENAI_SPEECH_MODELS[0], description="OpenAI's mean the default.")
    input: Annotated[Spoken, Field(max_length=100_000)]
    voice: str | None = Field(default=None, description="OpenAI's names mean the default.")
    instructions: str | None = None
    response_format: AudioFormatName = "mp3"
    speed: float = Field(default=1, ge=0.25, le=4)
    stream_format: Literal["audio", "sse"] = "audio"
    language: str | None = Field(default=None, description="This and the rest are speechmill's.")
    seed: int = 0
    verify: bool = False

    @field_validator("voice", mode="before")
    @classmethod
    def _own_voice(cls, voice: Any) -> Any:
        voice = voice.get("id", voice) if isinstance(voice, dict) else voice
        return None if str(voice).lower() in _OPENAI_VOICES.split() else voice

    def as_request(self) -> JobRequest:
        options = self.model_dump(include={"model", "voice", "speed", "language", "seed", "verify"})
        options |= {"instruction": self.instructions, "format": self.response_format}
        given = {"kind": "synthesize", "text": self.input, "priority": MAX_PRIORITY}
        try:
            return JobRequest.model_validate(given | {"options": options})
        except ValidationError as error:
            raise invalid(error) from error


@router.post(
    "/audio/speech",
    response_class=Response,
    responses={
        200: {
            "content": p.files_of(*(each.media_type for each in AUDIO_FORMATS.values()))
            | p.text_of(EventStream.media_type)
        }
    },
    openapi_extra=p.body_of(json="SpeechCall"),
)
async def create_speech(service: TheService, request: Request) -> Response:
    """Audio is sent once it is whole, with its warnings' codes in X-Speechmill-Warnings."""
    call = await read_json(request, SpeechCall)
    given, is_live = call.as_request(), call.stream_format == "sse"

    if is_live and call.response_format == "m4b":
        message = "an m4b is written only once it is whole, so it cannot be streamed"
        raise ApiError(400, "invalid_request", message, "response_format")
    ignored = []
    # Programs for OpenAI send instructions as a matter of course, and these two cannot follow any.
    model = service.admission.model(given.options.model, given.kind).lower()
    if call.instructions and (model == PIPER or KOKORO in model):
        given, ignored = call.model_copy(update={"instructions": None}).as_request(), [_IGNORED]

    def submit() -> tuple[str, str | None]:
        admitted = service.admission.submission(given, None, caller=request.state.caller)
        submission = joinable(service, admitted, call.input)
        entry = service.admission.entry(given, job_id := new_id())
        return service.jobs.submit(job_id, submission, entry), submission.request_key

    job_id, key = await run_in_threadpool(submit)
    items = until_result(service, job_id, follow_speech if is_live else _only_result)
    try:
        # A stream begins with its first sound, so that a bad call is refused with a status.
        item = await anext(items)
        while not (isinstance(item, Speech) or (isinstance(item, Said) and item.step.audio)):
            if await request.is_disconnected():
                return Response(status_code=499)  # the job goes on, for the client's next try
            item = await anext(items)
        if is_live:
            response: Response = EventStream(_deltas(item, items, call.response_format))
            response.headers.update(p.warnings_header(ignored) if ignored else {})
        else:
            row = await run_in_threadpool(service.reader.job, job_id)
            response = await run_in_threadpool(
                audio_response, service, row, call.response_format, *ignored
            )
    except (ApiError, StoreError) as error:
        return await refusal(service, as_api_error(error), job_id, key)
    response.headers["X-Request-Id"] = job_id
    return response


async def _only_result(service: Service, first: Row[Any]) -> AsyncIterator[Job | Item]:
    async for row in changes(service, first):
        if not isinstance(row, Row):
            yield row
        elif row.state == JobState.SUCCEEDED:
            yield (await run_in_threadpool(service.speech, row))[1]


async def _deltas(item: Item, items: AsyncIterator[Item], format_name: str) -> AsyncIterator[str]:
    def delta(data: bytes) -> str:
        audio = base64.b64encode(data).decode()
        return event({"type": "speech.audio.delta", "audio": audio}) if data else ""

    encoder = await run_in_threadpool(LiveEncoder, AUDIO_FORMATS[format_name].codec)
    try:
        while not isinstance(item, Speech):
            yield (
                delta(await run_in_threadpool(encoder.push, item.step.audio)) if item else HEARTBEAT
            )
            item = await anext(items)
    except KNOWN as error:
        yield event(error_body(as_api_error(error)))
        return
    yield delta(encoder.finish())
    given, made = item.usage.prompt_tokens, item.usage.completion_tokens
    usage = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
    warnings = [warning.model_dump() for warning in item.warnings]
    yield event({"type": "speech.audio.done", "usage": usage, "warnings": warnings})
    yield "data: [DONE]\n\n"
