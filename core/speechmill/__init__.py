"""speechmill's Python client. The names in `__all__` are the whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from speechmill.client.client import Client
    from speechmill.errors import ApiError, JobFailedError
    from speechmill.schemas.forget import Forgotten
    from speechmill.schemas.requests import JobOptions, SpeechJobOptions
    from speechmill.schemas.responses import (
        Batch,
        Hit,
        Hits,
        Job,
        JobState,
        ReportLine,
        Summary,
        Throughput,
        Version,
        Worker,
    )
    from speechmill.schemas.schedules import Schedule
    from speechmill.transcript.document import Segment, Transcript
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


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command's --help does not wait for pydantic and httpx.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("speechmill.client.client"), name)
