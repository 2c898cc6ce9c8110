"""`--server`: a server stands in for the model. An S3 source becomes a batch of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

from speechmill import locations
from speechmill.client.client import Client
from speechmill.errors import CONTENT_FAULTS, ApiError, ErrorCode, JobError, UsageError
from speechmill.outputs.policy import DEFAULT_NAMES, Policy, Requirement
from speechmill.places.places import Places
from speechmill.places.storage import samples_key, transcript_key
from speechmill.schemas.responses import Job, JobState, Problem
from speechmill.settings import AUTO
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import AnyOptions, Options, digest, kind_of
from speechmill.transcript.result_options import ResultOptions
from speechmill.transcript.speech import Speech
from speechmill_cli.run.arguments import Call
from speechmill_cli.run.batch import run
from speechmill_cli.run.remote_batch import run_batch
from speechmill_cli.store import open_store
from speechmill_cli.terminal.text import note
from speechmill_models.errors import EngineClosedError
from speechmill_worker.context import JobContext

_UPLOADS_AT_ONCE = 4
_OF_ONE_FILE = (400, 403, 409, 410, 413)  # statuses; any other would befall every file


def run_there(call: Call[Any], client: Client, named: str | None) -> int:
    offered, named = client.models(kind_of(call.options)), None if named in DEFAULT_NAMES else named
    if named and named not in offered:
        raise UsageError(f"--model: the server offers {', '.join(offered)}")
    if any(map(locations.is_s3, call.sources)):
        if len(set(call.sources)) > 1:
            raise UsageError(
                "with --server an S3 source must be the only one, or outputs could clash"
            )
        return run_batch(call, client, named)
    call = replace(call, policy=call.policy.model_copy(update={"is_remote": True}))
    call.check_home()
    with open_store(call.settings) as database:
        model = _ServerModel(call, client, named or offered[0], is_named=named not in (None, AUTO))
        return run(call, database, model, lambda: bool(model.refusal), model.check)


class _ServerModel:
    num_threads = 128  # enough to fill a GPU's batch, and few enough open files for any system
    device, failure, times_words = "server", None, False

    def __init__(self, call: Call[Any], client: Client, name: str, *, is_named: bool) -> None:
        self.name = name
        self.refusal: ApiError | None = None
        self._storage, self._client = call.storage, client
        self._named = {"model": name} if is_named else {}
        self._uploading = threading.Semaphore(_UPLOADS_AT_ONCE)
        self._pool = ThreadPoolExecutor(2 * self.num_threads)
        self._notices: set[str] = set()

    def check(self) -> None:
        if self.refusal:
            raise self.refusal

    def requirement(
        self, options: AnyOptions, policy: Policy, asked_at: float, places: Places
    ) -> Requirement:
        return Requirement(options.model_dump(exclude_defaults=True), policy, asked_at, self._named)

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions:
        return ResultOptions(model=self.name, revision="", options=options)

    def run(self, context: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript:
        context.is_suspect = False  # no file can crash this process, so none need run alone
        try:
            return context.wait_for(
                self._pool.submit(self._result, context, result_options.options, file)
            )
        except ApiError as error:
            if error.status in _OF_ONE_FILE:
                raise _job_error(error) from error
            self.refusal = error
            raise EngineClosedError from error

    def label(
        self, job: JobContext, transcript: Transcript, options: Options, file: BinaryIO
    ) -> Transcript:
        if transcript.version > 1:  # the server would label its own text, and not this
            message = "its transcript was corrected here, so add its speakers without --server"
            raise JobError(ErrorCode.INVALID_OPTIONS, message)
        labelled = self.run(job, ResultOptions(model=self.name, revision="", options=options), file)
        if labelled.text.split() != transcript.text.split():
            message = "the server has another text of it, so add --redo, or leave out --server"
            raise JobError(ErrorCode.INVALID_OPTIONS, message)
        return labelled

    def _result(self, context: JobContext, asked: AnyOptions, file: BinaryIO) -> Transcript:
        """An earlier run's job may have lost its files from the server's storage."""
        claim, job = context.claim, self._finished(context, asked, file)
        try:
            transcript = self._fetch(job)
        except (ApiError, JobError) as error:
            if error.code not in ("result_gone", ErrorCode.NOT_FOUND):
                raise
            self._client.delete(job.id)
            transcript = self._fetch(job := self._finished(context, asked, file))
        if isinstance(transcript, Speech):
            key = samples_key(transcript_key(claim.job_id, claim.attempt, claim.kind))
            self._storage.write(key, context.watched(self._client.audio(job.id, "pcm")))
        return transcript

    def _finished(self, context: JobContext, asked: AnyOptions, file: BinaryIO) -> Job:
        """By its key, the same command again takes up the job that it left running."""
        claim, client = context.claim, self._client
        options = asked.model_dump(exclude_defaults=True) | {"model": self.name}
        options |= {"redo": True} if claim.policy.is_redo else {}
        key = digest(claim.result_key, options)
        with self._uploading:
            context.note_progress()
            if claim.text is None:
                job = client.upload(file, options, kind=claim.kind, idempotency_key=key)
            else:
                job = client.submit_text(claim.text, options, idempotency_key=digest(key))
        is_final = job.error and job.error.code in CONTENT_FAULTS
        if job.state in (JobState.FAILED, JobState.CANCELLED) and not is_final:
            client.retry(job.id)
        if job.notice and job.notice.message not in self._notices:
            self._notices.add(job.notice.message)
            note(job.notice.message)
        return client.wait(job.id)

    def _fetch(self, job: Job) -> Transcript:
        if job.state != JobState.SUCCEEDED:
            cancelled = Problem(
                code=ErrorCode.BATCH_STOPPED, message="it was cancelled on the server"
            )
            raise _job_error(job.error if job.state == JobState.FAILED and job.error else cancelled)
        return self._client.result(job.id)


def _job_error(error: ApiError | Problem) -> JobError:
    with suppress(ValueError):
        return JobError(ErrorCode(error.code), error.message)
    return JobError(ErrorCode.INVALID_OPTIONS, f"{error.message} ({error.code})")
