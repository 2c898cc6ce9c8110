"""speechmill's Python client. The names in `__all__` are the whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from speechmill.client import Client
    from speechmill.errors import ApiError, JobFailedError
    from speechmill.forget_schemas import Forgotten
    from speechmill.schedule_schemas import Schedule
    from speechmill.schemas import (
        Batch,
        Hit,
        Hits,
        Job,
        JobOptions,
        JobState,
        ReportLine,
        SpeechJobOptions,
        Summary,
        Throughput,
        Worker,
    )
    from speechmill.speech import Sentence, Speech, Step
    from speechmill.transcript import Segment, Transcript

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
    "Worker",
]


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command's --help does not wait for pydantic and httpx.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("speechmill.client"), name)
