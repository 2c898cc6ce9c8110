"""Give out a synthesis: step by step while it is made, or as one audio file."""

import base64
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from fastapi.concurrency import iterate_in_threadpool, run_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy import Row

from speechmill.formats.audio import LiveEncoder, Tags, encode_whole, wav_header
from speechmill.formats.table import AUDIO_FORMATS, FORMATS
from speechmill.places.storage import samples_key
from speechmill.schemas.responses import Job, JobState
from speechmill.transcript.speech import (
    BYTES_PER_SECOND,
    Phrase,
    SavedPiece,
    Sentence,
    Speech,
    Step,
    byte_at,
)
from speechmill_api.http.events import changes, event
from speechmill_api.http.parameters import warnings_header
from speechmill_api.service import Service

_PIECES_AT_ONCE = 50
# Longer speech is sent as it is encoded, or the caller would hear nothing for minutes.
_MAX_HELD_SECONDS = 1800
_SLOW_FORMATS = ("mp3", "opus", "aac")


@dataclass(frozen=True)
class Said:
    result_key: str  # changes, and the steps begin again, if the source was replaced
    step: Step


class _Position:
    """How far one listener has got."""

    def __init__(self, service: Service, result_key: str, num_known: int) -> None:
        self.result_key = result_key
        self._service = service
        self._num_known = num_known  # steps that the listener has had before
        self._num_pieces = self._num_steps = self._num_bytes = 0

    def of_pieces(self, num_settled: int) -> Iterator[Step]:
        """It stops at a piece that is gone: that has been joined, or will be made again."""
        while self._num_pieces < num_settled:
            span = self._num_pieces, min(num_settled, self._num_pieces + _PIECES_AT_ONCE)
            if not (rows := self._service.reader.windows(self.result_key, *span)):
                return
            for piece in map(SavedPiece.model_validate, rows):
                sentence = piece.sentence.moved(self._num_bytes / BYTES_PER_SECOND)
                samples = b"" if self._is_known(sentence) else self._service.storage.piece(piece)
                if samples is None:
                    return
                yield from self._steps(sentence, samples, piece.num_bytes)

    def of_result(self, key: str, speech: Speech) -> Iterator[Step]:
        ends = [*(sentence.start for sentence in speech.segments[1:]), speech.duration]
        with self._service.storage.open_lazily(samples_key(key)) as opened:
            for sentence, end in list(zip(speech.segments, ends, strict=True))[self._num_pieces :]:
                size = byte_at(end) - opened.file.seek(byte_at(sentence.start))
                samples = b"" if self._is_known(sentence) else opened.file.read(size)
                yield from self._steps(sentence, samples, size)

    def _is_known(self, sentence: Sentence) -> bool:
        return self._num_steps + max(1, len(sentence.phrases)) <= self._num_known

    def _steps(self, sentence: Sentence, samples: bytes, size: int) -> Iterator[Step]:
        phrases = sentence.phrases or [Phrase(text=sentence.text, start=sentence.start)]
        cuts = [*(byte_at(phrase.start) - byte_at(sentence.start) for phrase in phrases), size]
        for phrase, (low, high) in zip(phrases, pairwise(cuts), strict=True):
            if (number := self._num_steps) >= self._num_known:
                yield Step(
                    step=number, start=phrase.start, text=phrase.text, audio=samples[low:high]
                )
            self._num_steps += 1
        self._num_pieces += 1
        self._num_bytes += size


async def follow_speech(
    service: Service, first: Row[Any], tag: str = "", num_known: int = 0
) -> AsyncIterator[Job | Said | Speech | None]:
    """As `follow`. The first `num_known` steps are left out, if `tag` is still the result's."""
    position = None
    async for row in changes(service, first):
        if not isinstance(row, Row):
            yield row
        elif row.result_key:
            if not position or position.result_key != row.result_key:
                is_same = row.result_key[:8] == tag and not position
                position = _Position(service, row.result_key, num_known * is_same)
            speech = None
            if row.state == JobState.SUCCEEDED:
                key, speech = await run_in_threadpool(service.speech, row)
                steps = position.of_result(key, speech)
            else:
                steps = position.of_pieces(row.num_settled)
            async for step in iterate_in_threadpool(steps):
                if service.stopping.is_set():
                    return
                yield Said(row.result_key, step)
            if speech:
                yield speech


def step_events(said: Said) -> str:
    """Only the second has an id, so a reader who comes back gets both again, or neither."""
    step, event_id = said.step, f"{said.result_key[:8]}-{said.step.step}"
    audio = {"step": step.step, "audio": base64.b64encode(step.audio).decode()}
    return event(step.model_dump(exclude={"audio"}), "text") + event(audio, "audio", event_id)


def audio_response(
    service: Service, row: Row[Any], format_name: str, *more_warnings: str
) -> StreamingResponse:
    key, speech = service.speech(row)
    size = byte_at(speech.duration)
    samples = service.storage.read(samples_key(key), 0, size)
    if speech.duration > _MAX_HELD_SECONDS and format_name in _SLOW_FORMATS:
        chunks = _live(samples, format_name, Tags.of(speech))
    else:
        chunks = encode_whole(samples, size, AUDIO_FORMATS[format_name].codec, Tags.of(speech))
    headers = warnings_header([*(warning.code for warning in speech.warnings), *more_warnings])
    if format_name in ("wav", "pcm"):
        headers["Content-Length"] = str(size + len(wav_header(size)) * (format_name == "wav"))
    # The first chunk is made now, so that a fault of storage is answered with a status.
    return StreamingResponse(
        chain([next(chunks)], chunks), 200, headers, FORMATS[format_name].media_type
    )


def _live(samples: Iterator[bytes], format_name: str, tags: Tags) -> Iterator[bytes]:
    encoder = LiveEncoder(AUDIO_FORMATS[format_name].codec, tags)
    yield from map(encoder.push, samples)
    yield encoder.finish()
