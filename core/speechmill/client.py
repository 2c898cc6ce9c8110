"""The Python client of a speechmill server."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar
from urllib.parse import quote

from speechmill.connection import Connection
from speechmill.errors import ApiError, JobFailedError
from speechmill.schemas import Batch, Format, Job, JobOptions, JobState, Page, ReportLine, Worker
from speechmill.transcript import Segment, Transcript

__all__ = [
    "ApiError",
    "Batch",
    "Client",
    "Job",
    "JobFailedError",
    "JobOptions",
    "JobState",
    "ReportLine",
    "Segment",
    "Transcript",
    "Worker",
]

_LONG_POLL_SECONDS = 30
_PAGE_SIZE = 500
Options = JobOptions | Mapping[str, Any] | None
Upload = str | os.PathLike[str] | BinaryIO
_ViewT = TypeVar("_ViewT", Job, Batch)


class Client:
    """Safe to share between threads.

    A call is repeated for `retry_seconds` while the server cannot be reached or says 503. Each
    submit carries an Idempotency-Key, so that never makes a second job. Then it raises ApiError.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retry_seconds: float = 60
    ) -> None:
        """The defaults are SPEECHMILL_SERVER_URL, or localhost:8000, and SPEECHMILL_API_KEY."""
        url = url or os.environ.get("SPEECHMILL_SERVER_URL") or "http://127.0.0.1:8000"
        api_key = api_key or os.environ.get("SPEECHMILL_API_KEY")
        self._connection = Connection(url, api_key, retry_seconds)
        self._call = self._connection.call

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
        job = self.wait(self.upload(file, options).id, timeout=timeout)
        if job.state == JobState.FAILED and job.error:
            raise JobFailedError(job.id, job.error.code, job.error.message)
        if job.state != JobState.SUCCEEDED:
            raise JobFailedError(job.id, job.state, f"the job was {job.state}")
        return self.result(job.id)

    def upload(
        self,
        file: Upload,
        options: Options = None,
        *,
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Make a job of a file on this machine: a path, or an open file that can seek."""
        fields = _submission(options, priority, metadata, webhook_url)
        data = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        with ExitStack() as stack:
            if isinstance(file, str | os.PathLike):
                file = stack.enter_context(Path(file).open("rb"))
            name = os.fsencode(Path(str(getattr(file, "name", "file"))).name)
            files = {"file": (name.decode(errors="replace"), file)}
            headers = _once(idempotency_key)
            answer = self._call("POST", "/v1/jobs", data=data, files=files, headers=headers)
        return Job.model_validate_json(answer.content)

    def submit(
        self,
        source: str | os.PathLike[str],
        options: Options = None,
        *,
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Make a job of what the server can read: its own path, s3://bucket/key or a URL."""
        body = _submission(options, priority, metadata, webhook_url) | {"source": os.fspath(source)}
        return self._view(Job, "POST", "/v1/jobs", json=body, headers=_once(idempotency_key))

    def job(self, job_id: str) -> Job:
        return self._view(Job, "GET", _job(job_id))

    def jobs(self, *, batch: str | None = None, state: str | None = None) -> Iterator[Job]:
        return self._pages(Page[Job], "/v1/jobs", batch=batch, state=state)

    def wait(self, job_id: str, *, timeout: float | None = None) -> Job:
        """The job when it has ended, in whichever state. Raises TimeoutError."""
        return self._wait(Job, _job(job_id), timeout)

    def result(self, job_id: str) -> Transcript:
        return Transcript.model_validate_json(self.render(job_id, "json"))

    def render(self, job_id: str, format: Format) -> str:
        return self._call("GET", f"{_job(job_id)}/result", params={"format": format}).text

    def events(self, job_id: str) -> Iterator[Job | Segment]:
        """The job as it changes and its text as it becomes final. The finished job comes last.

        If the source is replaced midway, the segments begin again from the start.
        """
        with closing(self._connection.events(f"{_job(job_id)}/events")) as events:
            for name, data in events:
                if name == "segment":
                    yield Segment.model_validate_json(data)
                elif name in ("job", "done"):
                    yield Job.model_validate_json(data)
                if name == "done":
                    return

    def cancel(self, job_id: str) -> Job:
        return self._view(Job, "POST", f"{_job(job_id)}/cancel")

    def retry(self, job_id: str) -> Job:
        return self._view(Job, "POST", f"{_job(job_id)}/retry")

    def delete(self, job_id: str) -> None:
        self._call("DELETE", _job(job_id))

    def submit_batch(
        self,
        source: str | os.PathLike[str] | None = None,
        options: Options = None,
        *,
        manifest: str | os.PathLike[str] | None = None,
        output: str | os.PathLike[str] | None = None,
        formats: Sequence[Format] | None = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Batch:
        """Give a `source` or a `manifest`. All places are the server's."""
        body = _submission(options, priority, metadata, webhook_url)
        places = {"source": source, "manifest": manifest, "output": output}
        body |= {name: os.fspath(place) for name, place in places.items() if place is not None}
        body |= {"include": include, "exclude": exclude}
        body["options"] |= {} if formats is None else {"formats": formats}
        return self._view(Batch, "POST", "/v1/batches", json=body, headers=_once(idempotency_key))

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

    def report(self, batch_id: str) -> Iterator[ReportLine]:
        lines = self._connection.lines(f"{_batch(batch_id)}/report")
        return map(ReportLine.model_validate_json, lines)

    def workers(self) -> list[Worker]:
        return Page[Worker].model_validate_json(self._call("GET", "/v1/workers").content).items

    def models(self) -> list[str]:
        """The default comes first."""
        return [card["id"] for card in self._call("GET", "/v1/models").json()["data"]]

    def _view(self, kind: type[_ViewT], method: str, path: str, **more: Any) -> _ViewT:
        return kind.model_validate_json(self._call(method, path, **more).content)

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

    def _pages(
        self, kind: type[Page[_ViewT]], path: str, **filters: str | None
    ) -> Iterator[_ViewT]:
        params = {name: value for name, value in filters.items() if value}
        while True:
            answer = self._call("GET", path, params=params | {"limit": str(_PAGE_SIZE)})
            page = kind.model_validate_json(answer.content)
            yield from page.items
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor


def _submission(
    options: Options, priority: int, metadata: Mapping[str, Any] | None, webhook_url: str | None
) -> dict[str, Any]:
    given = (
        options.model_dump(exclude_defaults=True) if isinstance(options, JobOptions) else options
    )
    body = {"options": dict(given or {}), "priority": priority, "metadata": dict(metadata or {})}
    return body | ({"webhook_url": webhook_url} if webhook_url else {})


def _once(key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": quote(key, safe="!#$&'()*+,/:;=?@[] ") if key else uuid.uuid4().hex}


def _job(job_id: str) -> str:
    return f"/v1/jobs/{_segment(job_id)}"


def _batch(batch_id: str) -> str:
    return f"/v1/batches/{_segment(batch_id)}"


def _segment(identifier: str) -> str:
    if not (identifier.isascii() and identifier.isalnum()):
        raise ApiError(404, "not_found", f"{identifier!r} is not the id of a job or a batch")
    return identifier
