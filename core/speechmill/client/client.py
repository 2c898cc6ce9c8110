"""The Python client of a speechmill server."""

import base64
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar
from urllib.parse import quote

from speechmill.client.calls import Options, batch_fields, job_path, once, segment, submission
from speechmill.client.connection import Connection
from speechmill.client.keys import KeyCalls
from speechmill.client.schedules import ScheduleCalls
from speechmill.client.speech import SpeechCalls
from speechmill.client.transcripts import TranscriptCalls
from speechmill.errors import ApiError, JobFailedError
from speechmill.formats.table import AUDIO_FORMATS, FormatName, TextFormatName
from speechmill.schemas.forget import Forgotten
from speechmill.schemas.requests import JobOptions, Order, SpeechJobOptions
from speechmill.schemas.responses import (
    Batch,
    Hit,
    Hits,
    Job,
    JobState,
    Page,
    ReportLine,
    Summary,
    Throughput,
    Version,
    Worker,
)
from speechmill.schemas.schedules import Schedule
from speechmill.transcript.document import Segment, Transcript
from speechmill.transcript.options import Kind
from speechmill.transcript.speech import Sentence, Speech, Step

__all__ = [
    "ApiError",
    "Batch",
    "Client",
    "Forgotten",
    "Hit",
    "Hits",
    "Job",
    "JobFailedError",
    "JobOptions",
    "JobState",
    "ReportLine",
    "Schedule",
    "Segment",
    "Sentence",
    "Speech",
    "SpeechJobOptions",
    "Step",
    "Summary",
    "Throughput",
    "Transcript",
    "Version",
    "Worker",
]

_LONG_POLL_SECONDS = 30
Upload = str | os.PathLike[str] | BinaryIO
_ViewT = TypeVar("_ViewT", Job, Batch)


class Client(KeyCalls, ScheduleCalls, SpeechCalls, TranscriptCalls):
    """Safe to share between threads.

    A call is repeated for `retry_seconds` while the server cannot be reached or says 429 or 503.
    Then it raises ApiError. Each submit has an Idempotency-Key, so that makes no second job.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retry_seconds: float = 60
    ) -> None:
        """The defaults are SPEECHMILL_SERVER_URL, or localhost:8000, and SPEECHMILL_API_KEY."""
        url = url or os.environ.get("SPEECHMILL_SERVER_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("SPEECHMILL_API_KEY")
        super().__init__(Connection(url, api_key, retry_seconds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def transcribe(
        self, file: Upload, options: Options = None, *, timeout: float | None = None
    ) -> Transcript:
        """Upload a recording and wait for its transcript. Raises JobFailedError."""
        return self.result(self._success(self.upload(file, options), timeout))

    def synthesize(
        self,
        text: str,
        path: str | os.PathLike[str],
        options: Options = None,
        *,
        timeout: float | None = None,
    ) -> Speech:
        """Speak the text into a file, whose extension gives the format. Raises JobFailedError."""
        if (suffix := Path(path).suffix[1:].lower()) not in AUDIO_FORMATS:
            raise ValueError(f"the file's name must end in one of {tuple(AUDIO_FORMATS)}")
        job_id = self._success(self.submit_text(text, options), timeout)
        self.save_audio(job_id, path, suffix)
        return self.speech(job_id)

    def _success(self, job: Job, timeout: float | None) -> str:
        job = self.wait(job.id, timeout=timeout)
        if job.state == JobState.FAILED and job.error:
            raise JobFailedError(job.id, job.error.code, job.error.message)
        if job.state != JobState.SUCCEEDED:
            raise JobFailedError(job.id, job.state, f"the job was {job.state}")
        return job.id

    def upload(
        self,
        file: Upload,
        options: Options = None,
        *,
        kind: Kind = "transcribe",
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Make a job of a file on this machine: a path, or an open file that can seek."""
        fields = submission(kind, options, priority, metadata, webhook_url)
        data = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        with ExitStack() as stack:
            if isinstance(file, str | os.PathLike):
                file = stack.enter_context(Path(file).open("rb"))
            name = os.fsencode(Path(str(getattr(file, "name", "file"))).name)
            files = {"file": (name.decode(errors="replace"), file)}
            headers = once(idempotency_key)
            answer = self._call("POST", "/v1/jobs", data=data, files=files, headers=headers)
        return Job.model_validate_json(answer.content)

    def submit(
        self,
        source: str | os.PathLike[str],
        options: Options = None,
        *,
        kind: Kind = "transcribe",
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Make a job of what the server can read: its own path, s3://bucket/key or a URL."""
        body = submission(kind, options, priority, metadata, webhook_url) | {
            "source": os.fspath(source)
        }
        return self._view(Job, "POST", "/v1/jobs", json=body, headers=once(idempotency_key))

    def job(self, job_id: str) -> Job:
        return self._view(Job, "GET", job_path(job_id))

    def jobs(
        self,
        *,
        batch: str | None = None,
        state: str | None = None,
        warning: str | None = None,
        order: Order | None = None,
        checked: bool | None = None,
    ) -> Iterator[Job]:
        """`batch` may be "none", for single jobs, and `warning` a code or "any".

        With the order "doubt", a batch's files that most need a listen come first.
        """
        given = {"batch": batch, "state": state, "warning": warning, "order": order}
        given["checked"] = None if checked is None else json.dumps(checked)
        return self._pages(Page[Job], "/v1/jobs", **given)

    def wait(self, job_id: str, *, timeout: float | None = None) -> Job:
        """The job when it has ended, in whichever state. Raises TimeoutError."""
        return self._wait(Job, job_path(job_id), timeout)

    def result(self, job_id: str, version: int | None = None) -> Transcript:
        """By default its newest version. Of a synthesis it is a Speech."""
        fields = json.loads(self.download(job_id, "json", version))
        return (Speech if "sample_rate" in fields else Transcript).model_validate(fields)

    def render(self, job_id: str, format: TextFormatName, version: int | None = None) -> str:
        if format == "docx":
            raise ValueError("a docx file is not text: use download")
        return self.download(job_id, format, version).decode()

    def download(self, job_id: str, format: TextFormatName, version: int | None = None) -> bytes:
        params = {"format": format} | ({} if version is None else {"version": str(version)})
        return self._call("GET", f"{job_path(job_id)}/result", params=params).content

    def events(self, job_id: str) -> Iterator[Job | Segment | Step]:
        """The job as it changes and its text as it becomes final. The finished job comes last.

        A synthesis gives steps, of text with its audio. If the source is replaced midway, they or
        the segments begin again from the start.
        """
        said: dict[str, Any] = {}
        with closing(self._connection.events(f"{job_path(job_id)}/events")) as events:
            for name, data in events:
                if name == "segment":
                    yield Segment.model_validate_json(data)
                elif name == "text":
                    said = json.loads(data)
                elif name == "audio":
                    yield Step(**said, audio=base64.b64decode(json.loads(data)["audio"]))
                elif name in ("job", "done"):
                    yield Job.model_validate_json(data)
                if name == "done":
                    return

    def cancel(self, job_id: str) -> Job:
        return self._view(Job, "POST", f"{job_path(job_id)}/cancel")

    def retry(self, job_id: str) -> Job:
        return self._view(Job, "POST", f"{job_path(job_id)}/retry")

    def delete(self, job_id: str) -> None:
        self._call("DELETE", job_path(job_id))

    def forget(
        self, *sources: str | os.PathLike[str], outputs: bool = False, yes: bool = False
    ) -> Forgotten:
        """Remove all that is stored of these. Without `yes`, only say what that would be."""
        body = {"sources": [os.fspath(each) for each in sources], "outputs": outputs, "yes": yes}
        return self._view(Forgotten, "POST", "/v1/forget", json=body, timeout=None)

    def submit_batch(
        self,
        source: str | os.PathLike[str] | None = None,
        options: Options = None,
        *,
        kind: Kind = "transcribe",
        manifest: str | os.PathLike[str] | None = None,
        output: str | os.PathLike[str] | None = None,
        formats: Sequence[FormatName] | None = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Batch:
        """Give a `source` or a `manifest`. All places are the server's."""
        given = {"source": source, "manifest": manifest, "output": output, "formats": formats}
        body = batch_fields(
            submission(kind, options, priority, metadata, webhook_url)
            | {name: value for name, value in given.items() if value is not None}
            | {"include": include, "exclude": exclude}
        )
        return self._view(Batch, "POST", "/v1/batches", json=body, headers=once(idempotency_key))

    def batch(self, batch_id: str) -> Batch:
        return self._view(Batch, "GET", _batch(batch_id))

    def batches(self, *, state: str | None = None) -> Iterator[Batch]:
        return self._pages(Page[Batch], "/v1/batches", state=state)

    def wait_batch(self, batch_id: str, *, timeout: float | None = None) -> Batch:
        """The batch when it has ended, in whichever state. Raises TimeoutError."""
        return self._wait(Batch, _batch(batch_id), timeout)

    def pause_batch(self, batch_id: str) -> Batch:
        return self._view(Batch, "POST", f"{_batch(batch_id)}/pause")

    def resume_batch(self, batch_id: str) -> Batch:
        return self._view(Batch, "POST", f"{_batch(batch_id)}/resume")

    def cancel_batch(self, batch_id: str) -> Batch:
        return self._view(Batch, "POST", f"{_batch(batch_id)}/cancel")

    def retry_batch(self, batch_id: str) -> Batch:
        return self._view(Batch, "POST", f"{_batch(batch_id)}/retry")

    def report(self, batch_id: str, *, order: Order = "listing") -> Iterator[ReportLine]:
        lines = self._connection.lines(f"{_batch(batch_id)}/report?order={quote(order)}")
        return map(ReportLine.model_validate_json, lines)

    def throughput(self, hours: int = 24) -> Throughput:
        return self._view(Throughput, "GET", "/v1/throughput", params={"hours": hours})

    def workers(self) -> list[Worker]:
        return Page[Worker].model_validate_json(self._call("GET", "/v1/workers").content).items

    def models(self, kind: Kind = "transcribe") -> list[str]:
        """The default comes first."""
        cards = self._call("GET", "/v1/models").json()["data"]
        return [card["id"] for card in cards if card.get("kind", "transcribe") == kind]

    def _wait(self, kind: type[_ViewT], path: str, timeout: float | None) -> _ViewT:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(0, min(_LONG_POLL_SECONDS, deadline - time.monotonic()))
            view = self._view(kind, "GET", path, params={"wait": f"{seconds:.3f}"})
            if view.is_finished:
                return view
            if time.monotonic() >= deadline:
                why = f": {view.notice.message}" if view.notice else ""
                raise TimeoutError(f"{view.id} is still {view.state} after {timeout:g} s{why}")


def _batch(batch_id: str) -> str:
    return f"/v1/batches/{segment(batch_id)}"
