"""OpenAI's audio forms and answers, in our terms."""

import math
import zlib
from typing import Any, Literal

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from speechmill.errors import ApiError
from speechmill.formats.table import FORMATS, TEXT_FORMATS
from speechmill.schemas.requests import MAX_PRIORITY, JobOptions, UploadRequest
from speechmill.transcript import languages
from speechmill.transcript.document import Segment, Transcript, TranscriptWarning, Word
from speechmill_api.errors import invalid
from speechmill_api.http.bodies import Form
from speechmill_api.http.parameters import warnings_header

# Leaving one of these out would give an answer that looks whole and is not.
_UNSUPPORTED = {
    "include[]": "token probabilities",
    "known_speaker_names[]": "speakers by known voices",
    "known_speaker_references[]": "speakers by known voices",
}
_GRAINS = "timestamp_granularities[]"


class AudioForm(BaseModel):
    model: str = Field(default="whisper-1", description="whisper-1 means the default model.")
    language: str | None = None
    prompt: str | None = None
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    temperature: float = 0.0
    stream: bool = False


class VerboseSegment(BaseModel):
    id: int
    seek: int
    start: float
    end: float
    text: str
    tokens: list[int] = Field(description="Always empty.")
    temperature: float = Field(description="As it was asked for.")
    avg_logprob: float
    compression_ratio: float
    no_speech_prob: float = Field(description="Always 0: what is not speech gives no segment.")


class Answer(BaseModel):
    text: str
    usage: dict[str, Any]
    warnings: list[TranscriptWarning] = Field(description="speechmill's own addition.")


class VerboseAnswer(Answer):
    task: str
    language: str
    duration: float
    segments: list[VerboseSegment]
    words: list[Word] | None = Field(default=None, description="If they were asked for.")


class DiarizedSegment(BaseModel):
    type: Literal["transcript.text.segment"] = "transcript.text.segment"
    id: str
    start: float
    end: float
    text: str
    speaker: str


class DiarizedAnswer(Answer):
    task: str
    duration: float
    segments: list[DiarizedSegment]


def read_call(
    form: Form, task: Literal["transcribe", "translate"]
) -> tuple[AudioForm, UploadRequest]:
    fields = form.fields
    asked = {name: what for name, what in _UNSUPPORTED.items() if name in fields}
    grains = {*fields.get(_GRAINS, []), *fields.get(_GRAINS.removesuffix("[]"), [])} - {""}
    if grains - {"segment", "word"}:
        asked[_GRAINS] = "other times than those of a segment or a word"
    for name, what in asked.items():
        raise ApiError(400, "unsupported", f"{name}: {what} are not offered", name)
    try:
        call = AudioForm.model_validate(
            {k: values[-1] for k, values in fields.items() if values[-1]}
        )
        options = JobOptions(
            model=call.model,
            task=task,
            language=call.language or ",".join(fields.get("languages[]", [])),
            words="word" in grains,
            speakers=call.response_format == "diarized_json",
            prompt=" ".join([call.prompt or "", ", ".join(fields.get("keywords[]", []))]),
            temperature=call.temperature,
        )
    except ValidationError as error:
        raise invalid(error) from error
    if options.words and (
        call.response_format not in ("verbose_json", "srt", "vtt") or call.stream
    ):
        message = f"{_GRAINS}: word times need response_format verbose_json, and no stream"
        raise ApiError(400, "unsupported", message, _GRAINS)
    return call, UploadRequest(options=options, priority=MAX_PRIORITY)


def answer(transcript: Transcript, response_format: str) -> Response:
    headers = warnings_header(warning.code for warning in transcript.warnings)
    if response_format == "text":
        return Response(
            f"{transcript.text}\n", headers=headers, media_type=FORMATS["txt"].media_type
        )
    if response_format in ("srt", "vtt"):
        body = TEXT_FORMATS[response_format].render(transcript)
        return Response(body, headers=headers, media_type=FORMATS[response_format].media_type)
    usage = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    plain = Answer(text=transcript.text, usage=usage, warnings=transcript.warnings)
    if response_format == "json":
        return JSONResponse(plain.model_dump(), headers=headers)
    options = transcript.provenance.options
    if response_format == "diarized_json":
        diarized = DiarizedAnswer(
            **dict(plain),
            task=options.task,
            duration=transcript.duration,
            segments=diarized_segments(transcript),
        )
        return JSONResponse(diarized.model_dump(), headers=headers)
    language = "en" if options.task == "translate" else transcript.language
    verbose = VerboseAnswer(
        **dict(plain),
        task=options.task,
        language=languages.NAMES.get(language or "", "unknown"),
        duration=transcript.duration,
        segments=[_segment(n, s, options.temperature) for n, s in enumerate(transcript.segments)],
        words=[word for s in transcript.segments for word in s.words] if options.words else None,
    )
    return JSONResponse(
        verbose.model_dump(exclude=None if options.words else {"words"}), headers=headers
    )


def diarized_segments(transcript: Transcript) -> list[DiarizedSegment]:
    return [
        DiarizedSegment(
            id=f"seg_{number}", start=s.start, end=s.end, text=s.text, speaker=s.speaker or ""
        )
        for number, s in enumerate(transcript.segments)
    ]


def done_event(transcript: Transcript) -> dict[str, Any]:
    given, made = transcript.usage.prompt_tokens, transcript.usage.completion_tokens
    tokens = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
    return {
        "type": "transcript.text.done",
        "text": transcript.text,
        "usage": {"type": "tokens", **tokens},
        "warnings": [warning.model_dump() for warning in transcript.warnings],
    }


def _segment(number: int, segment: Segment, temperature: float) -> VerboseSegment:
    text = segment.text.encode()
    return VerboseSegment(
        id=number,
        seek=round(segment.start * 100),
        start=segment.start,
        end=segment.end,
        text=segment.text,
        tokens=[],
        temperature=temperature,
        avg_logprob=math.log(max(segment.confidence, 1e-3)),
        compression_ratio=len(text) / len(zlib.compress(text)),
        no_speech_prob=0.0,
    )
