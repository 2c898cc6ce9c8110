"""One attempt at one job: get its result, write its outputs, and commit."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO, Protocol, cast

from speechmill import locations
from speechmill.doubt import doubt_of
from speechmill.errors import ErrorCode, JobError
from speechmill.logs import log
from speechmill.places.base import Opened
from speechmill.places.local import age_seconds
from speechmill.places.places import Places
from speechmill.recipe import Recipe
from speechmill.schemas import JobState
from speechmill.storage import Storage, transcript_key, upload_key
from speechmill.store.database import OUTAGES
from speechmill.store.jobs import Claim, Jobs, LeaseLostError
from speechmill.store.results import Content, Results, StoredResult
from speechmill.store.twins import Twins
from speechmill.transcript import Transcript
from speechmill_models.errors import EngineClosedError, RequestError
from speechmill_worker.delivery import write_outputs
from speechmill_worker.leases import Lease
from speechmill_worker.reuse import copy_of_twin, hash_content


class Maker(Protocol):
    def recipe(self, claim: Claim) -> Recipe: ...

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript: ...


@dataclass(frozen=True)
class Attempts:
    jobs: Jobs
    results: Results
    twins: Twins
    storage: Storage

    def run(self, lease: Lease, model: Maker) -> Transcript | JobError | None:
        """None if the job was handed back or taken away. Raises if the database is out of reach."""
        facts = {"job_id": lease.claim.job_id, "attempt": lease.claim.attempt}
        log("job_started", batch_id=lease.claim.batch_id, **facts)
        try:
            try:
                earlier_key = lease.claim.result_key
                places = self.storage.places.within(lease.claim.roots)
                result, transcript = self._obtain(lease, model, places)
                if earlier_key in ("", lease.claim.result_key):  # or they may be another result
                    self._delete_losers(lease.claim, result)
                self._deliver(lease, places, result, transcript)
                log("job_succeeded", audio_seconds=transcript.duration, **facts)
                return transcript
            except (LeaseLostError, *OUTAGES):
                raise
            except EngineClosedError:  # the worker is on its way out, and settles its jobs itself
                lease.wait_until_revoked()
                raise LeaseLostError from None
            except Exception as failure:
                error = _as_job_error(failure, lease.claim)
                state = self.jobs.fail(lease.claim, error)
                log("attempt_failed", state=state, code=error.code, error=error.message, **facts)
                return None if state == JobState.SKIPPED else error
        except LeaseLostError:
            log("job_left", **facts)
            return None

    def _obtain(
        self, lease: Lease, model: Maker, places: Places
    ) -> tuple[StoredResult, Transcript]:
        first, recipe = lease.claim, model.recipe(lease.claim)
        opening: AbstractContextManager[Opened]
        if first.text is not None:
            opening = _opened_text(first.text)
        elif locations.is_upload(first.source):
            opening = self.storage.open(upload_key(first.job_id), lease.note_progress)
        else:
            opening = places.open(first.source, lease.note_progress)
        is_fixed = first.text is not None or locations.is_upload(first.source)

        def stored(version: str) -> tuple[StoredResult, Transcript] | None:
            lease.bind(version, recipe.result_key(first.source, version))
            return self._stored(lease.claim)

        # A version that is known, and is still the current one, can save a download.
        found = stored(first.source_version) if first.source_version else None
        if found and (is_fixed or places.version(first.source) == first.source_version):
            return found
        with opening as opened:
            if not is_fixed and opened.version != first.source_version:
                _leave_if_growing(first, opened.version)
                found = stored(opened.version)
            if found:
                return found
            sha256 = hash_content(lease, opened.file)
            content = Content(sha256, recipe.content_key(sha256))
            transcript = copy_of_twin(lease, self.twins, self.storage, content.content_key)
            if transcript is None:
                lease.has_used_model = True
                transcript = model.run(lease, recipe, opened.file)
                lease.note_audio(transcript.duration)
        return self._record(lease.claim, transcript, content)

    def _stored(self, claim: Claim) -> tuple[StoredResult, Transcript] | None:
        result = self.results.get(claim.result_key)
        if result is None:
            return None
        if transcript := self.storage.find(result.storage_key):
            return result, transcript
        self.results.forget(claim, result)
        return None

    def _record(
        self, claim: Claim, transcript: Transcript, content: Content
    ) -> tuple[StoredResult, Transcript]:
        key = transcript_key(claim.job_id, claim.attempt, claim.kind)
        codes = sorted({warning.code for warning in transcript.warnings})
        self.storage.save(key, transcript)
        try:
            made = StoredResult(key, transcript.duration, codes, doubt_of(transcript))
            result = self.results.record(claim, made, content)
        except LeaseLostError:
            self.storage.delete(key)
            raise
        if result.storage_key == key:
            return result, transcript
        self.storage.delete(key)
        return result, self.storage.load(result.storage_key)

    def _delete_losers(self, claim: Claim, result: StoredResult) -> None:
        """What attempts left that were killed between storing and committing."""
        keys = {transcript_key(claim.job_id, n, claim.kind) for n in range(1, claim.attempt)}
        with suppress(JobError):
            for key in keys - {result.storage_key}:
                self.storage.delete(key)

    def _deliver(
        self, lease: Lease, places: Places, result: StoredResult, transcript: Transcript
    ) -> None:
        claim = lease.claim
        delivered: list[str] = []
        if claim.destination:
            delivered = self.results.begin_delivery(claim)
            write_outputs(lease, places, self.storage, result.storage_key, transcript, delivered)
        formats = {*delivered, *claim.formats}
        # An earlier attempt may have done the model's work, and ended before the outputs.
        is_reused = not (lease.has_used_model or claim.audio_seconds)
        self.results.succeed(claim, result, transcript, formats, is_reused=is_reused)


@contextmanager
def _opened_text(text: str) -> Iterator[Opened]:
    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.flush()
        yield Opened(cast(BinaryIO, file), "")


def _leave_if_growing(claim: Claim, version: str) -> None:
    is_watched = claim.quiet_seconds and locations.is_local(claim.source)
    if is_watched and age_seconds(version) < claim.quiet_seconds:
        message = "the file is still being written, and is left for the next run"
        raise JobError(ErrorCode.BEING_WRITTEN, message)


def _as_job_error(error: Exception, claim: Claim) -> JobError:
    if isinstance(error, JobError):
        return error
    if isinstance(error, RequestError):
        return JobError(ErrorCode.INVALID_OPTIONS, str(error))
    log("job_crashed", logging.ERROR, error, job_id=claim.job_id, attempt=claim.attempt)
    return JobError(ErrorCode.INTERNAL, f"{type(error).__name__}: {error}")
