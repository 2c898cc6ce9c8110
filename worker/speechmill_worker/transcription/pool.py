"""The recognisers that a process has loaded into its engine. Each is loaded once, when needed."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from speechmill.errors import ErrorCode, JobError
from speechmill.settings import Settings
from speechmill_models.cores import usable_cores
from speechmill_models.engine.loop import Engine
from speechmill_models.engine.model_queue import ModelQueue
from speechmill_models.engine.request import Runner
from speechmill_models.errors import LOAD_FAULTS, EngineClosedError, ModelError
from speechmill_models.hardware import gpu_bytes
from speechmill_models.recognition import SAMPLE_RATE, RecognitionRequest, RecognitionResult
from speechmill_worker.audio.feed import WindowsOf, windows_of
from speechmill_worker.audio.feeders import Feeders
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.catalog.recognizers import RecognizerFiles
from speechmill_worker.context import JobContext
from speechmill_worker.speakers.labeller import Labeller

AnyRunner = Runner[Any, Any, RecognitionResult]
_MAX_FEEDERS = 8
_RETRY_SECONDS = 4  # until then, jobs get the same error without asking the hub again


class Loaded(NamedTuple):
    queue: ModelQueue[Any, Any, RecognitionResult]
    device: str
    precision: str


def load_runner(files: RecognizerFiles, settings: Settings) -> tuple[AnyRunner, str, str]:
    """The runner, its device and its precision."""
    # torch takes seconds to import, and a run that only renders never needs it.
    from speechmill_models.families.qwen3_asr.aligning import Aligning
    from speechmill_models.kernels.choice import choose_kernels

    can = files.family.capabilities
    kernels = choose_kernels(
        settings.device, settings.precision, can.half_precision, can.before_ampere
    )
    aligning = Aligning(files.aligner, kernels) if files.aligner else None
    runner = files.family.load(kernels, settings.slots)
    return aligning.beside(runner) if aligning else runner, str(kernels.device), kernels.precision


class RecognizerPool:
    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self.engine, settings = engine, catalog.settings
        self.labeller = Labeller(catalog.speaker_model, engine, lambda: self.windows_of, settings)
        self.num_slots = 0  # the most that any has
        self._settings = settings
        self._loads: dict[str, Future[Loaded]] = {}
        self._loaded: dict[str, Loaded] = {}  # whether or not they have run yet
        self._failed_at: dict[str, float] = {}
        self._lock = threading.Lock()

    @cached_property
    def detector(self) -> SpeechDetector:
        return SpeechDetector()

    @cached_property
    def windows_of(self) -> WindowsOf:
        count = self._settings.feeders
        if count is None:  # beside a model on the CPU, the jobs' own threads keep up
            spare = min(_MAX_FEEDERS, usable_cores() - 1)
            count = spare if gpu_bytes(self._settings.device) else 0
        return Feeders(count).windows_of if count else partial(windows_of, self.detector)

    def load(self, name: str, find: Callable[[str], RecognizerFiles]) -> Future[Loaded]:
        """In a thread of its own, since a download may take longer than a job may stand still."""
        with self._lock:
            if time.monotonic() - self._failed_at.get(name, np.inf) > _RETRY_SECONDS:
                del self._loads[name], self._failed_at[name]
            if name not in self._loads:
                self._loads[name] = Future()
                threading.Thread(target=self._load, args=(name, find), daemon=True).start()
            return self._loads[name]

    def wait_for(
        self, job: JobContext, name: str, find: Callable[[str], RecognizerFiles]
    ) -> Loaded:
        """As `load`, for a job that goes on reporting progress meanwhile."""
        try:
            return job.wait_for(self.load(name, find))
        except EngineClosedError:
            raise
        except (ModelError, *LOAD_FAULTS) as error:
            message = str(error) if isinstance(error, ModelError) else f"cannot run {name}: {error}"
            raise JobError(ErrorCode.MODEL_UNAVAILABLE, message) from error

    def _load(self, name: str, find: Callable[[str], RecognizerFiles]) -> None:
        facts: list[str] = []

        def load(files: RecognizerFiles) -> AnyRunner:
            runner, *facts[:] = load_runner(files, self._settings)
            return runner

        future = self._loads[name]
        try:
            if name not in self._loaded:
                queue = self.engine.load(partial(load, find(name)))
                self._loaded[name] = Loaded(queue, *facts)
            queue = self._loaded[name].queue
            # Kernels are compiled on first use. A model that cannot run fails here, not in a batch.
            silence = np.zeros(SAMPLE_RATE // 10, np.float32)
            queue.submit(RecognitionRequest(silence, max_tokens=2)).result()
        except Exception as error:
            self._failed_at[name] = time.monotonic()
            future.set_exception(error)
        else:
            self.num_slots = max(self.num_slots, queue.num_slots)
            future.set_result(self._loaded[name])
