"""A checkpoint that a worker serves. It is loaded when a job first needs it."""

import threading
from typing import BinaryIO

from speechmill.recipe import Options, Recipe
from speechmill.settings import Settings
from speechmill.store.results import Results
from speechmill.transcript import Transcript
from speechmill_worker.leases import Lease
from speechmill_worker.models.setup import Setup
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.recognizer import Recognizer

_RENDER_THREADS = 4


class Model:
    def __init__(self, setup: Setup, settings: Settings, results: Results) -> None:
        self.name = setup.checkpoint.name
        self._setup = setup
        self._settings = settings
        self._results = results
        self._recognizer: Recognizer | None = None
        self._loading = threading.Lock()

    @property
    def num_threads(self) -> int:
        return self._recognizer.max_windows if self._recognizer else _RENDER_THREADS

    @property
    def device(self) -> str:
        return self._recognizer.device if self._recognizer else ""

    @property
    def failure(self) -> str | None:
        """Why it can do no more work."""
        if not self._recognizer:
            return None
        if error := self._recognizer.engine.failure:
            return f"the device failed: {error}"
        if self._recognizer.engine.step_seconds > self._settings.stall_seconds:
            return f"the device has not finished a step for {self._settings.stall_seconds:g} s"
        return None

    def load(self) -> Recognizer:
        with self._loading:
            if self._recognizer is None:
                self._recognizer = Recognizer(self._setup, self._settings)
            return self._recognizer

    def recipe(self, options: Options) -> Recipe:
        return self._setup.recipe(options, self._settings.precision)

    def transcribe(self, lease: Lease, file: BinaryIO) -> Transcript:
        self._setup.check(lease.claim.options)
        recipe, max_seconds = (
            self.recipe(lease.claim.options),
            self._settings.max_audio_hours * 3600,
        )
        return Pipeline(lease, recipe, self.load(), self._results, max_seconds).run(file)
