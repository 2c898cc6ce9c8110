"""A model that a worker serves. It is loaded when a job first needs it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, BinaryIO, Generic, Protocol, TypeVar

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.outputs.policy import Policy, Requirement
from speechmill.places.places import Places
from speechmill.settings import Settings
from speechmill.store.jobs.transitions import Claim
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import AnyOptions, Options
from speechmill.transcript.result_options import ResultOptions
from speechmill_models.errors import ModelError
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.context import JobContext

_RENDER_THREADS = 4
LoadedT = TypeVar("LoadedT", bound=LoadedModel, covariant=True)


class ResultMaker(Protocol):
    """What an attempt needs of a model."""

    @property
    def times_words(self) -> bool:
        """Whether it gives word times without being asked."""

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions: ...

    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript: ...

    def label(
        self, job: JobContext, transcript: Transcript, options: Options, file: BinaryIO
    ) -> Transcript:
        """Add the speakers that the options ask for."""

    def requirement(
        self, options: AnyOptions, policy: Policy, asked_at: float, places: Places
    ) -> Requirement: ...


class ServedModel(ABC, Generic[LoadedT]):
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self._settings = settings
        self._loaded: LoadedT | None = None
        self._loading = threading.Lock()

    @property
    def num_threads(self) -> int:
        return self._loaded.max_requests if self._loaded else _RENDER_THREADS

    @property
    def device(self) -> str:
        return self._loaded.device if self._loaded else ""

    @property
    def failure(self) -> str | None:
        return self._loaded.failure(self._settings.stall_seconds) if self._loaded else None

    @property
    def times_words(self) -> bool:
        return False

    def requirement(
        self, options: AnyOptions, policy: Policy, asked_at: float, places: Places
    ) -> Requirement:
        """A default model's files are not looked at, and so need not be on this machine."""
        given = options.model_dump(exclude_defaults=True)
        if (
            policy.is_model_named
            or self._settings.precision != "auto"
            or given.keys() & {"voice", "verify"}
        ):
            result_options = self.result_options(options, places)
            found = Requirement.of_result_options(result_options, policy, asked_at)
            return replace(found, options=given)
        return Requirement(given, policy, asked_at)

    def label(
        self, job: JobContext, transcript: Transcript, options: Options, file: BinaryIO
    ) -> Transcript:
        raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not label speakers")

    def load(self) -> LoadedT:
        with self._loading:
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

    @abstractmethod
    def _load(self) -> LoadedT: ...

    @abstractmethod
    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions: ...

    @abstractmethod
    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript: ...


@contextmanager
def availability() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise JobError(ErrorCode.MODEL_UNAVAILABLE, str(error)) from error


def provenance_of(
    claim: Claim, result_options: ResultOptions, loaded: LoadedModel
) -> dict[str, Any]:
    return {
        "source": locations.display(claim.source),
        "source_version": claim.source_version,
        "model": result_options.model,
        "revision": result_options.revision,
        "options": result_options.options,
        "listener": result_options.listener,
        "device": loaded.device,
        "precision": loaded.precision,
        "software": _software(),
    }


@cache
def _software() -> str:
    return f"speechmill {version('speechmill')}"
