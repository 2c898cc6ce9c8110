"""A checkpoint that a worker serves. It is loaded when a job first needs it."""

import threading
from typing import BinaryIO

from speechmill.recipe import Options, Recipe
from speechmill.settings import Settings
from speechmill.store.results import Results
from speechmill.transcript import Transcript
from speechmill_models.checkpoint import Checkpoint
from speechmill_worker.leases import Lease
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.recognizer import Recognizer

_RENDER_THREADS = 4


class Model:
    def __init__(self, checkpoint: Checkpoint, settings: Settings, results: Results) -> None:
        self.checkpoint = checkpoint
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
                self._recognizer = Recognizer(self.checkpoint, self._settings)
            return self._recognizer

    def recipe(self, options: Options) -> Recipe:
        return Recipe(
            model=self.checkpoint.name,
            revision=self.checkpoint.revision,
            precision=self._settings.precision,
            options=options,
        )

    def transcribe(self, lease: Lease, file: BinaryIO) -> Transcript:
        recipe, max_seconds = (
            self.recipe(lease.claim.options),
            self._settings.max_audio_hours * 3600,
        )
        return Pipeline(lease, recipe, self.load(), self._results, max_seconds).run(file)
