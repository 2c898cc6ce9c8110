"""One attempt at one job: get its transcript, write its outputs, and commit."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.render import RENDERERS
from speechmill.storage import FolderStorage, atomic_writer, draft_path
from speechmill.store.jobs import Claim, Jobs, LeaseLostError
from speechmill.store.results import Results, StoredResult
from speechmill.transcript import Transcript
from speechmill_models.errors import EngineClosedError
from speechmill_worker.leases import Lease

logger = logging.getLogger(__name__)


def output_path(destination: str, format_name: str) -> Path:
    return locations.to_path(f"{destination}.{format_name}")


@dataclass(frozen=True)
class Attempts:
    jobs: Jobs
    results: Results
    storage: FolderStorage
    transcribe: Callable[[Lease], Transcript]

    def run(self, lease: Lease) -> None:
        claim = lease.claim
        try:
            try:
                self._deliver(claim, *(self._stored(claim) or self._make(lease)))
            except LeaseLostError:
                raise
            except EngineClosedError:  # not the job's fault
                self.jobs.release([claim])
            except Exception as error:
                self.jobs.fail(claim, _as_job_error(error, claim))
        except LeaseLostError:
            logger.info("lease_lost job=%s attempt=%d", claim.job_id, claim.attempt)

    def _stored(self, claim: Claim) -> tuple[StoredResult, Transcript] | None:
        result = self.results.find([claim.result_key]).get(claim.result_key)
        if result is None:
            return None
        try:
            return result, self._load(result)
        except (FileNotFoundError, ValidationError):
            self.results.forget(claim, result)
            return None

    def _make(self, lease: Lease) -> tuple[StoredResult, Transcript]:
        claim, transcript = lease.claim, self.transcribe(lease)
        # Each attempt has a key of its own, so a stale worker cannot overwrite the winner's.
        key = f"results/{claim.result_key[:2]}/{claim.job_id}-{claim.attempt}.json"
        codes = sorted({warning.code for warning in transcript.warnings})
        self.storage.put(key, transcript.model_dump_json())
        try:
            result = self.results.record(claim, StoredResult(key, transcript.duration, codes))
        except LeaseLostError:
            self.storage.delete(key)
            raise
        if result.storage_key == key:
            return result, transcript
        self.storage.delete(key)
        return result, self._load(result)

    def _load(self, result: StoredResult) -> Transcript:
        return Transcript.model_validate_json(self.storage.get(result.storage_key))

    def _deliver(self, claim: Claim, result: StoredResult, transcript: Transcript) -> None:
        """Write the outputs that are missing or stale. One that the user has edited stays."""
        delivered = self.results.begin_delivery(claim)
        # JSON goes last, so a program that waits for it finds the other formats there too.
        for name in sorted(claim.formats, key=lambda name: name == "json"):
            path = output_path(claim.destination, name)
            if name not in delivered or not path.exists():
                with atomic_writer(path, f"{claim.job_id}-{claim.attempt}") as file:
                    file.write(RENDERERS[name](transcript))
        for killed in range(1, claim.attempt):
            draft_path(path, f"{claim.job_id}-{killed}").unlink(missing_ok=True)
        self.results.succeed(claim, result, {*delivered, *claim.formats})


def _as_job_error(error: Exception, claim: Claim) -> JobError:
    if isinstance(error, JobError):
        return error
    if isinstance(error, OSError):  # errors of the source have become JobErrors by now
        place = error.filename2 or error.filename or locations.display(claim.destination)
        return JobError(ErrorCode.WRITE_FAILED, f"cannot write {place}: {error.strerror or error}")
    logger.error("job_crashed job=%s attempt=%d", claim.job_id, claim.attempt, exc_info=error)
    return JobError(ErrorCode.INTERNAL, f"{type(error).__name__}: {error}")
