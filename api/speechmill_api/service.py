"""What the routes work with."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from sqlalchemy import Row

from speechmill.errors import ApiError
from speechmill.locations import display
from speechmill.places.storage import Storage
from speechmill.schemas.responses import Job, JobState, Voice
from speechmill.settings import Settings
from speechmill.store.access.audit import Audit
from speechmill.store.access.keys import Keys
from speechmill.store.activity import Activity
from speechmill.store.batches.control import Batches
from speechmill.store.batches.outbox import Outbox
from speechmill.store.batches.runs import Runs
from speechmill.store.batches.schedules import Schedules
from speechmill.store.batches.views import job_view
from speechmill.store.corrections import Corrections
from speechmill.store.database import Database
from speechmill.store.job_control import JobControl
from speechmill.store.reader import Reader
from speechmill.store.results.trash import Trash
from speechmill.store.search.hits import Search
from speechmill.store.statistics import Statistics
from speechmill.store.workers import Workers
from speechmill.transcript.document import Transcript
from speechmill.transcript.speech import Speech
from speechmill_api.access.admission import Admission
from speechmill_api.access.callers import Callers
from speechmill_api.access.limits import OpenWork
from speechmill_api.storage_probe import StorageProbe
from speechmill_api.watcher import SharedReads, Watcher

_ROSTER_SECONDS = 1.0
TranscriptT = TypeVar("TranscriptT", bound=Transcript)


class Service:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        storage: Storage,
        models: Sequence[str],
        is_loading: Callable[[], bool] = lambda: False,
        voices: Callable[[], list[Voice]] = list,
    ) -> None:
        """The first of `models` is the default. `is_loading` speaks of this process's worker."""
        self.settings = settings
        self.database = database
        self.storage = storage
        self.is_loading = is_loading
        self.voices = voices
        self.stopping = threading.Event()
        self.admission = Admission(settings, models)
        self.reader = Reader(database)
        self.jobs = JobControl(database)
        self.batches = Batches(database)
        self.schedules = Schedules(database)
        self.runs = Runs(database, settings, models[0])
        self.corrections = Corrections(database, storage)
        self.search = Search(database)
        self.activity = Activity(database)
        self.outbox = Outbox(database)
        self.workers = Workers(database)
        self.trash = Trash(database, storage)
        self.keys, self.audit = Keys(database), Audit(database)
        self.callers = Callers(self.keys, settings.api_keys)
        self.statistics = Statistics(database)
        self.open_work = OpenWork(settings.key_open_jobs, self.statistics.num_open)
        self.storage_probe = StorageProbe(storage)
        self.watcher = Watcher(self._poll)
        self.batch_reads = SharedReads(lambda batch_id: self.reader.batch(batch_id, self.served()))
        self._served: frozenset[str] = frozenset()
        self._served_at = float("-inf")

    def served(self) -> frozenset[str]:
        """The models of which some worker is taking jobs."""
        if time.monotonic() - self._served_at > _ROSTER_SECONDS:
            self._served = frozenset(
                m for w in self.workers.live() if w.is_accepting for m in w.models
            )
            self._served_at = time.monotonic()
        return self._served

    def job_row(self, job_id: str) -> Row[Any]:
        self.served()
        return self.reader.job(job_id)

    def view(self, row: Row[Any]) -> Job:
        """Asks the database nothing, so the event loop may call it."""
        return job_view(row, self._served)

    def job(self, job_id: str) -> Job:
        return self.view(self.job_row(job_id))

    def transcript(
        self, row: Row[Any], version: int | None = None, words: bool | None = None
    ) -> Transcript:
        transcript = self.stored(row)[1]
        if version not in (None, transcript.version):
            transcript = self.corrections.version(row.result_key, version or 0)
        return shown(transcript, row, words)

    def speech(self, row: Row[Any]) -> tuple[str, Speech]:
        """With its key in storage."""
        key, result = self.stored(row)
        if not isinstance(result, Speech):
            message = "format: a transcription has no audio; its recording is at /audio"
            raise ApiError(400, "invalid_request", message, "format")
        if not self.storage.has_samples(key):
            raise _gone()
        return key, shown(result, row)

    def stored(self, row: Row[Any]) -> tuple[str, Transcript]:
        """The newest version of the job's result, with its key in storage."""
        if row.state != JobState.SUCCEEDED:
            cause = f": {row.error_message}" if row.state == JobState.FAILED else ""
            raise ApiError(409, "no_result", f"the job's state is {row.state}{cause}")
        if found := self.reader.stored(self.storage, row.result_key):
            return found
        raise _gone()

    def _poll(self, job_ids: Sequence[str]) -> dict[str, Row[Any]]:
        self.served()
        return self.reader.jobs_by_id(job_ids)


def options_of(row: Row[Any]) -> dict[str, Any]:
    return dict((row.batch_options or {}) | (row.options or {}))


def shown(transcript: TranscriptT, row: Row[Any], words: bool | None = None) -> TranscriptT:
    """As this job gives it. By default with word times only if the job asked for them."""
    words = bool(options_of(row).get("words")) if words is None else words
    return transcript.shown(
        words=words, source=display(row.source), source_version=row.source_version
    )


def _gone() -> ApiError:
    message = (
        "the result is gone from storage, or went when its source was replaced: submit it again"
    )
    return ApiError(410, "result_gone", message)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
