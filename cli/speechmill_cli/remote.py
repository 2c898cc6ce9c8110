"""`speechmill transcribe --server`: a local file is uploaded, and an S3 source becomes a batch."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from pydantic import ValidationError

from speechmill import locations
from speechmill.client import Client
from speechmill.doubt import doubt_of, ranked
from speechmill.errors import CONTENT_FAULTS, ApiError, ErrorCode, JobError, UsageError
from speechmill.recipe import Options, digest
from speechmill.render import MEDIA_TYPES, RENDERERS
from speechmill.schemas import OPEN, Batch, BatchState, JobOptions, JobState, Problem, ReportLine
from speechmill.store.entries import Entry
from speechmill.store.tables import new_id
from speechmill.transcript import Transcript
from speechmill_cli.arguments import Call
from speechmill_cli.desk import follow_batch
from speechmill_cli.exits import FAILED
from speechmill_cli.report import write_report
from speechmill_cli.run import refuse_if_misnamed
from speechmill_cli.summary import print_summary
from speechmill_cli.terminal import count, note

_JOBS_AT_ONCE = 256  # enough to fill a GPU's batch
_UPLOADS_AT_ONCE = 4
_NOTE_SECONDS = 10
ItemT = TypeVar("ItemT")


def transcribe(call: Call[Options], client: Client, model: str | None) -> int:
    if len(set(call.sources)) > 1 and any(map(locations.is_s3, call.sources)):
        raise UsageError("with --server an S3 source must be the only one, or outputs could clash")
    remote, started = _Remote(call, client, model), time.monotonic()
    lines = remote.files([source for source in call.sources if locations.is_local(source)])
    for source in dict.fromkeys(filter(locations.is_s3, call.sources)):
        lines += remote.batch(source)
    lines = ranked(lines)
    if all(line.state == JobState.SKIPPED for line in lines):
        refuse_if_misnamed(call, len(lines))
    if call.report:
        write_report(call.storage.places, call.report, lines)
    seconds = time.monotonic() - started
    print_summary(lines, len(remote.earlier), sum(remote.durations), seconds, call.output)
    return 0 if {line.state for line in lines} <= {JobState.SUCCEEDED, JobState.SKIPPED} else FAILED


class _Remote:
    def __init__(self, call: Call[Options], client: Client, model: str | None) -> None:
        self.earlier: list[str] = []
        self.durations: list[float] = []
        self._call, self._client, self._places = call, client, call.storage.places
        offered = client.models()
        if model and model not in offered:
            raise UsageError(f"--model: the server offers {', '.join(offered)}")
        self._model = offered[0] if model in (None, "whisper-1") else model
        self._options = JobOptions(model=self._model, **call.options.model_dump())
        self._uploading = threading.Semaphore(_UPLOADS_AT_ONCE)
        self._notices: set[str] = set()

    def files(self, sources: list[str]) -> list[ReportLine]:
        plan = replace(self._call.plan(self._call.recipe(None)), sources=sources)
        return _each(self._file_afresh, [entry for chunk in plan.entries(None) for entry in chunk])

    def batch(self, source: str) -> list[ReportLine]:
        """The server writes to a bucket itself. A local folder is written from here."""
        output = self._call.output if locations.is_s3(self._call.output) else None
        batch = follow_batch(self._client, self._open_batch(source, output))
        if batch.state == BatchState.FAILED and batch.error:
            raise UsageError(batch.error.message)
        self.durations.append(batch.audio_seconds)
        folder = locations.as_folder(source)

        def fetch(line: ReportLine) -> ReportLine:
            if line.state == JobState.SUCCEEDED:
                is_whole = line.source == source
                name = source.rpartition("/")[2] if is_whole else line.source.removeprefix(folder)
                return self._fetch(line, locations.join(self._call.output, name))
            return line

        lines = list(self._client.report(batch.id))
        return lines if output else _each(fetch, lines)

    def _open_batch(self, source: str, output: str | None) -> Batch:
        """The same command again follows the batch that it left running."""
        formats = self._call.formats
        mark = {"command": digest(source, output, formats, self._options.model_dump())}
        left = (batch for state in OPEN for batch in self._client.batches(state=state))
        return next((batch for batch in left if batch.metadata == mark), None) or (
            self._client.submit_batch(
                source, self._options, output=output, formats=formats, metadata=mark
            )
        )

    def _file_afresh(self, entry: Entry) -> ReportLine:
        """An earlier run's job may have lost its files from the server's storage."""
        line = self._file(entry)
        if line.job_id and line.error and line.error.code in ("result_gone", ErrorCode.NOT_FOUND):
            self._client.delete(line.job_id)
            return self._file(entry)
        return line

    def _file(self, entry: Entry) -> ReportLine:
        source, destination = locations.display(entry.source), entry.destination or ""
        line = ReportLine(
            source=source, state=entry.state, error=None, warnings=[], job_id="", metadata={}
        )
        if entry.error or entry.state == JobState.SKIPPED:
            return _failed(line, entry.error) if entry.error else line
        try:
            with self._uploading, self._places.open(entry.source) as opened:
                version = hashlib.file_digest(opened.file, "sha256").hexdigest()  # type: ignore[call-overload]
                if transcript := self._delivered(destination, version):
                    self._write(destination, transcript, only_missing=True)
                    self.earlier.append(source)
                    codes = sorted({warning.code for warning in transcript.warnings})
                    done = {"state": JobState.SUCCEEDED, "warnings": codes}
                    return line.model_copy(update=done | {"doubt": doubt_of(transcript)})
                key = digest(entry.source, version, self._options.model_dump())
                job = self._client.upload(opened.file, self._options, idempotency_key=key)
            is_final = job.error and job.error.code in CONTENT_FAULTS
            if job.state in (JobState.FAILED, JobState.CANCELLED) and not is_final:
                self._client.retry(job.id)
        except JobError as error:
            return _failed(line, error)
        except ApiError as error:
            if error.code != "too_large":
                raise
            return _failed(line, error)
        if job.notice and job.notice.message not in self._notices:
            self._notices.add(job.notice.message)
            note(job.notice.message)
        job = self._client.wait(job.id)
        ended = {"state": job.state, "error": job.error, "warnings": job.warnings, "job_id": job.id}
        line = line.model_copy(update=ended)
        if job.state != JobState.SUCCEEDED:
            return line
        self.durations.append(job.audio_seconds)
        return self._fetch(line, destination)

    def _delivered(self, destination: str, version: str) -> Transcript | None:
        """The JSON output, if it was made from this content in this way."""
        try:
            with self._places.open(f"{destination}.json") as opened:
                transcript = Transcript.model_validate_json(opened.file.read())
        except (JobError, ValidationError):
            return None
        made = transcript.provenance
        wanted = version, self._model, self._call.options
        return transcript if (made.source_version, made.model, made.options) == wanted else None

    def _fetch(self, line: ReportLine, destination: str) -> ReportLine:
        try:
            transcript = self._client.result(line.job_id)
            is_same = (
                self._delivered(destination, transcript.provenance.source_version) == transcript
            )
            self._write(destination, transcript, only_missing=is_same)
        except JobError as error:
            return _failed(line, error)
        except ApiError as error:
            if error.code != "result_gone":
                raise
            return _failed(line, error)
        return line.model_copy(update={"doubt": doubt_of(transcript)})

    def _write(self, destination: str, transcript: Transcript, *, only_missing: bool) -> None:
        for name in sorted(self._call.formats, key=lambda name: name == "json"):
            uri = f"{destination}.{name}"
            if not (only_missing and self._places.exists(uri)):
                self._places.write(uri, new_id(), [RENDERERS[name](transcript)], MEDIA_TYPES[name])


def _failed(line: ReportLine, error: JobError | ApiError) -> ReportLine:
    problem = Problem(code=error.code, message=error.message)
    return line.model_copy(update={"state": JobState.FAILED, "error": problem, "doubt": None})


def _each(work: Callable[[ItemT], ReportLine], items: list[ItemT]) -> list[ReportLine]:
    # Not in a `with`, which on Ctrl-C would wait for every job.
    pool, noted_at = ThreadPoolExecutor(_JOBS_AT_ONCE), time.monotonic()
    ahead: Iterator[tuple[int, ItemT]] = enumerate(items)
    pending: dict[Future[ReportLine], int] = {}
    lines: dict[int, ReportLine] = {}
    while len(lines) < len(items):
        more: Iterable[tuple[int, ItemT]] = islice(ahead, _JOBS_AT_ONCE - len(pending))
        pending |= {pool.submit(work, item): place for place, item in more}
        for future in wait(pending, _NOTE_SECONDS, FIRST_COMPLETED).done:
            lines[pending.pop(future)] = future.result()
        if time.monotonic() - noted_at > _NOTE_SECONDS:
            note(f"{len(lines):,}/{count(len(items), 'file')}")
            noted_at = time.monotonic()
    return [lines[place] for place in range(len(items))]
