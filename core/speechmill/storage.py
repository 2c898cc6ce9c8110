"""The service's own uploads and transcripts, by key. Keys are never made from a user's text."""

from contextlib import AbstractContextManager
from typing import Self

from pydantic import ValidationError

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.places.base import Opened, Sink, Tick
from speechmill.places.places import Places
from speechmill.settings import Settings
from speechmill.transcript import Transcript


def upload_key(job_id: str) -> str:
    return f"uploads/{job_id[-2:]}/{job_id}"


def transcript_key(job_id: str, attempt: int) -> str:
    """Each attempt has a key of its own, so a stale worker cannot overwrite the winner's."""
    return f"results/{job_id[-2:]}/{job_id}-{attempt}.json"


class Storage:
    def __init__(self, root: str, places: Places) -> None:
        self.places = places
        self._root = root

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.storage_root, Places(settings.max_upload_bytes))

    @property
    def folders(self) -> list[str]:
        return [self._uri("uploads"), self._uri("results")]

    def save(self, key: str, transcript: Transcript) -> None:
        text = transcript.model_dump_json()
        self.places.write(self._uri(key), _writer(key), [text], "application/json")

    def load(self, key: str) -> Transcript:
        with self.open(key) as opened:
            return Transcript.model_validate_json(opened.file.read())

    def find(self, key: str) -> Transcript | None:
        """None if it is gone, or is no longer a transcript."""
        try:
            return self.load(key)
        except (JobError, ValidationError) as error:
            if isinstance(error, JobError) and error.code != ErrorCode.NOT_FOUND:
                raise
            return None

    def open(self, key: str, tick: Tick = lambda: None) -> AbstractContextManager[Opened]:
        return self.places.open(self._uri(key), tick)

    def sink(self, key: str) -> Sink:
        return self.places.sink(self._uri(key), _writer(key))

    def delete(self, key: str) -> None:
        self.places.delete(self._uri(key))
        self.places.delete_draft(self._uri(key), _writer(key))

    def check(self, process_id: str) -> None:
        """Raise unless this process can write here."""
        key = f"results/check-{process_id}"
        self.places.write(self._uri(key), _writer(key), ["ok"])
        self.delete(key)

    def mark(self, service_id: str) -> None:
        self.places.write(
            self._uri(f"service-{service_id}"), service_id, ["speechmill's storage\n"]
        )

    def is_marked(self, service_id: str) -> bool:
        return self.places.exists(self._uri(f"service-{service_id}"))

    def _uri(self, key: str) -> str:
        return locations.join(self._root, key)


def _writer(key: str) -> str:
    return key.rpartition("/")[2]
