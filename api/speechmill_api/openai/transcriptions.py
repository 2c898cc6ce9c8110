"""OpenAI's routes for models, transcriptions and translations."""

from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from speechmill.errors import ApiError
from speechmill.formats.table import FORMATS
from speechmill.outputs.policy import OPENAI_MODELS, OPENAI_SPEECH_MODELS
from speechmill.store.batches.submission import Submission
from speechmill.store.errors import StoreError
from speechmill.transcript.document import Transcript, continuation
from speechmill.transcript.options import Kind
from speechmill_api.errors import KNOWN, as_api_error, error_body
from speechmill_api.guards.unknown_parameters import OPENAI_TAG
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import Form
from speechmill_api.http.events import HEARTBEAT, EventStream, Text, event, follow
from speechmill_api.http.uploads import submit_upload
from speechmill_api.openai.forms import (
    Answer,
    AudioForm,
    DiarizedAnswer,
    VerboseAnswer,
    answer,
    diarized_segments,
    done_event,
    read_call,
)
from speechmill_api.openai.jobs import joinable, refusal, until_result
from speechmill_api.service import Service, TheService

router = APIRouter(prefix="/v1", tags=[OPENAI_TAG])
_TEXTS = [FORMATS[name].media_type for name in ("txt", "srt", "vtt")]
_AUDIO_ROUTE: dict[str, Any] = {
    "response_model": Answer | VerboseAnswer | DiarizedAnswer,
    "responses": {200: {"content": p.text_of(*_TEXTS, EventStream.media_type)}},
    "openapi_extra": p.body_of(form="AudioForm"),
}
Item = Text | Transcript | None


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "speechmill"
    kind: Kind = "transcribe"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelCard]


@router.get("/models")
async def list_models(service: TheService) -> ModelList:
    """The first of each kind is its default."""
    return ModelList(data=_cards(service))


@router.get("/models/{model:path}")
async def get_model(service: TheService, model: str) -> ModelCard:
    if card := next((card for card in _cards(service) if card.id == model), None):
        return card
    raise ApiError(404, "model_not_found", f"the model {model!r} is not offered", "model")


def _cards(service: Service) -> list[ModelCard]:
    speaking = (*service.admission.synthesizers, OPENAI_SPEECH_MODELS[0])
    cards = [ModelCard(id=name) for name in (*service.admission.models, OPENAI_MODELS[0])]
    return cards + [ModelCard(id=name, kind="synthesize") for name in speaking]


@router.post("/audio/transcriptions", **_AUDIO_ROUTE)
async def create_transcription(service: TheService, request: Request) -> Response:
    return await _call(service, request, "transcribe")


@router.post("/audio/translations", **_AUDIO_ROUTE)
async def create_translation(service: TheService, request: Request) -> Response:
    return await _call(service, request, "translate")


async def _call(
    service: Service, request: Request, task: Literal["transcribe", "translate"]
) -> Response:
    call, key = AudioForm(), None

    def admit(form: Form) -> tuple[Submission, None]:
        nonlocal call, key
        call, given = read_call(form, task)
        admitted = service.admission.submission(given, None, caller=request.state.caller)
        submission = joinable(service, admitted, form.sha256)
        key = submission.request_key
        return submission, None

    job_id = await submit_upload(service, request, admit)
    items: AsyncIterator[Item] = until_result(service, job_id, follow)
    try:
        # A stream begins with its first item, so that a bad file is refused with a status.
        item = await anext(items)
        while not call.stream and not isinstance(item, Transcript):
            if item is None and await request.is_disconnected():
                return Response(status_code=499)  # the job goes on, for the client's next try
            item = await anext(items)
    except (ApiError, StoreError) as error:
        return await refusal(service, as_api_error(error), job_id, key)
    if call.stream or not isinstance(item, Transcript):
        response: Response = EventStream(_deltas(item, items, translated=task == "translate"))
    else:
        response = await run_in_threadpool(answer, item, call.response_format)
    response.headers["X-Request-Id"] = job_id
    return response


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
    for segment in diarized_segments(item) if item.speakers else ():
        yield event(segment.model_dump())
    yield event(done_event(item))
    yield "data: [DONE]\n\n"


def form_schema() -> dict[str, Any]:
    properties = {"file": p.FILE_FIELD} | AudioForm.model_json_schema()["properties"]
    return {"type": "object", "required": ["file"], "properties": properties}
