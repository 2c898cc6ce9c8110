"""A loaded model and its engine, shared by the threads of all jobs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from speechmill.settings import Settings
from speechmill_models.checkpoint import Checkpoint
from speechmill_models.engine.loop import Engine
from speechmill_models.whisper.config import SAMPLE_RATE
from speechmill_models.whisper.request import WhisperRequest
from speechmill_worker.audio.vad import SpeechDetector

if TYPE_CHECKING:
    from speechmill_models.whisper.runner import WhisperRunner


def load_runner(checkpoint: Checkpoint, settings: Settings) -> "tuple[WhisperRunner, str, str]":
    """The runner, its device and its precision."""
    # torch takes seconds to import, and a run that only renders never needs it.
    from speechmill_models.kernels.choice import choose_kernels
    from speechmill_models.whisper.runner import WhisperRunner

    kernels = choose_kernels(settings.device, settings.precision)
    runner = WhisperRunner(checkpoint, kernels, settings.slots)
    return runner, str(kernels.device), kernels.precision


class Recognizer:
    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        def load() -> "WhisperRunner":
            runner, self.device, self.precision = load_runner(checkpoint, settings)
            return runner

        self.engine = Engine(load)
        self.detector = SpeechDetector()
        # Kernels are compiled on first use. A model that cannot run fails here, not in each job.
        self.engine.submit(WhisperRequest(np.zeros(SAMPLE_RATE, np.float32), max_tokens=2)).result()
        # Enough windows to fill every slot, and a few to take over those that come free.
        self.max_windows = self.engine.num_slots + max(4, self.engine.num_slots // 4)
        self._num_jobs = 0
        self._counting = threading.Lock()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        with self._counting:
            self._num_jobs += 1
        try:
            yield
        finally:
            with self._counting:
                self._num_jobs -= 1

    @property
    def windows_per_job(self) -> int:
        """How many windows a job may hold. This is what bounds the audio in memory."""
        return -(-self.max_windows // max(1, self._num_jobs))
