"""Follow a job to its end, giving its text as it becomes final. All of it comes from SQL."""

import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy import Row

from speechmill.outputs.delivery import Extras
from speechmill.schemas.responses import Job, JobState
from speechmill.transcript.document import Segment, Transcript
from speechmill_api.service import Service, options_of

_SLICE_SECONDS = 1.0
_HEARTBEAT_SECONDS = 10.0
_WINDOWS_AT_ONCE = 200
HEARTBEAT = ": waiting\n\n"


@dataclass(frozen=True)
class Text:
    result_key: str  # changes, and the numbers begin again, if the source was replaced
    number: int
    segment: Segment
    is_of_result: bool = False  # not of a saved window, so without its leading space


async def changes(service: Service, row: Row[Any]) -> AsyncIterator[Row[Any] | Job | None]:
    """Yields the job's row at each look, then the job if it has changed, and None now and then.

    The finished job comes last. It ends early if the server is stopping.
    """
    shown, beat_at = None, time.monotonic()
    while not service.stopping.is_set():
        yield row
        if (job := service.view(row)) != shown:
            yield (shown := job)
        if job.is_finished:
            return
        if time.monotonic() - beat_at > _HEARTBEAT_SECONDS:
            beat_at = time.monotonic()
            yield None
        row = await service.watcher.changed(row, _SLICE_SECONDS)


async def follow(
    service: Service, first: Row[Any]
) -> AsyncIterator[Job | Text | Transcript | None]:
    """As `changes`, with the new text in place of each row."""
    result_key, num_windows, num_segments = None, 0, 0
    async for row in changes(service, first):
        if not isinstance(row, Row):
            yield row
            continue
        if row.result_key != result_key:
            result_key, num_windows, num_segments = row.result_key, 0, 0
        if row.state == JobState.SUCCEEDED:
            transcript = await run_in_threadpool(service.transcript, row)
            for number, segment in enumerate(transcript.segments[num_segments:], num_segments):
                yield Text(row.result_key, number, segment, is_of_result=True)
            yield transcript
        extras = Extras.of(options_of(row))
        is_final = not (extras.speakers or extras.redact)  # which are known only at the end
        while is_final and row.state != JobState.SUCCEEDED and num_windows < row.num_settled:
            span = num_windows, min(row.num_settled, num_windows + _WINDOWS_AT_ONCE)
            found = await run_in_threadpool(service.reader.windows, row.result_key, *span)
            if not found:
                break
            num_windows += len(found)
            for fields in (fields for window in found for fields in window["segments"]):
                shown = fields if extras.words else fields | {"words": []}
                yield Text(row.result_key, num_segments, Segment(**shown))
                num_segments += 1


def event(data: object, name: str | None = None, event_id: str | None = None) -> str:
    # As ASCII JSON, no text can hold anything that a reader would take for the end of a line.
    fields = {"event": name, "id": event_id, "data": json.dumps(data)}
    return "".join(f"{field}: {value}\n" for field, value in fields.items() if value) + "\n"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[str], status_code: int = 200) -> None:
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(content, status_code, headers)
