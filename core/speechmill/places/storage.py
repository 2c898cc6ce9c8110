"""The service's own uploads and results, by key. Keys are never made from a user's text."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Self

from pydantic import ValidationError

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.places.base import CHUNK_BYTES, Opened, Sink, Tick
from speechmill.places.places import Places
from speechmill.places.s3 import S3
from speechmill.settings import Settings
from speechmill.transcript.document import Transcript
from speechmill.transcript.speech import SavedPiece, Speech

_SPEECH = ".speech.json"  # its samples lie beside it


def upload_key(job_id: str) -> str:
    return f"uploads/{job_id[-2:]}/{job_id}"


def transcript_key(job_id: str, attempt: int, kind: str | None = None) -> str:
    """Each attempt has a key of its own, so a stale worker cannot overwrite the winner's."""
    suffix = _SPEECH if kind == "synthesize" else ".json"
    return f"results/{job_id[-2:]}/{job_id}-{attempt}{suffix}"


def samples_key(speech_key: str) -> str:
    return speech_key.removesuffix(_SPEECH) + ".pcm"


def pieces_key(job_id: str) -> str:
    """The folder of the pieces that a job has spoken, until they are joined."""
    return f"results/pieces/{job_id}/"


class Storage:
    def __init__(self, root: str, places: Places) -> None:
        self.places = places
        self._root = root

    @classmethod
    def of(cls, settings: Settings) -> Self:
        s3 = S3(is_requester_paying=settings.s3_requester_pays, is_unsigned=settings.s3_unsigned)
        return cls(settings.storage_root, Places(settings.max_upload_bytes, s3))

    @property
    def folders(self) -> list[str]:
        return [self.uri("uploads"), self.uri("results")]

    def save(self, key: str, transcript: Transcript) -> None:
        text = transcript.model_dump_json()
        self.places.write(self.uri(key), _writer(key), [text], "application/json")

    def load(self, key: str) -> Transcript:
        with self.open(key) as opened:
            form = Speech if key.endswith(_SPEECH) else Transcript
            return form.model_validate_json(opened.file.read())

    def find(self, key: str) -> Transcript | None:
        """None if it is gone, or is no longer a transcript."""
        if key.endswith(_SPEECH) and not self.has_samples(key):
            return None
        try:
            return self.load(key)
        except (JobError, ValidationError) as error:
            if isinstance(error, JobError) and error.code != ErrorCode.NOT_FOUND:
                raise
            return None

    def has_samples(self, speech_key: str) -> bool:
        return self.places.exists(self.uri(samples_key(speech_key)))

    def open(self, key: str, tick: Tick = lambda: None) -> AbstractContextManager[Opened]:
        return self.places.open(self.uri(key), tick)

    def open_lazily(self, key: str) -> AbstractContextManager[Opened]:
        return self.places.open_lazily(self.uri(key))

    def piece(self, piece: SavedPiece) -> bytes | None:
        """Its samples. None if they are gone or damaged."""
        if not piece.num_bytes:
            return b""
        try:
            with self.open(piece.key) as opened:
                samples = opened.file.read()
        except JobError as error:
            if error.code != ErrorCode.NOT_FOUND:
                raise
            return None
        return samples if zlib.crc32(samples) == piece.checksum else None

    def read(self, key: str, start: int, end: int) -> Iterator[bytes]:
        with self.open_lazily(key) as opened:
            opened.file.seek(start)
            while chunk := opened.file.read(min(CHUNK_BYTES, end - start)):
                start += len(chunk)
                yield chunk
        if start < end:
            raise JobError(ErrorCode.NOT_FOUND, f"{key} in storage is cut short")

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        self.places.write_bytes(self.uri(key), _writer(key), chunks)

    def sink(self, key: str) -> Sink:
        return self.places.sink(self.uri(key), _writer(key))

    def delete(self, key: str) -> None:
        if key.endswith("/"):
            self.places.delete_folder(self.uri(key.rstrip("/")))
            return
        if key.endswith(_SPEECH):
            self.delete(samples_key(key))
        self.places.delete(self.uri(key))
        self.places.delete_draft(self.uri(key), _writer(key))

    def check(self, process_id: str) -> None:
        """Raise unless this process can write here."""
        key = f"results/check-{process_id}"
        self.places.write(self.uri(key), _writer(key), ["ok"])
        self.delete(key)

    def mark(self, service_id: str) -> None:
        self.places.write(self.uri(f"service-{service_id}"), service_id, ["speechmill's storage\n"])

    def is_marked(self, service_id: str) -> bool:
        return self.places.exists(self.uri(f"service-{service_id}"))

    def uri(self, key: str) -> str:
        return locations.join(self._root, key)


def _writer(key: str) -> str:
    return key.rpartition("/")[2]
