"""A recogniser as a worker serves it."""

from collections.abc import Callable
from functools import cache
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.places.places import Places
from speechmill.recipe import AnyOptions, Options, Recipe
from speechmill.settings import Settings
from speechmill.store.results import Results
from speechmill.transcript import Provenance, Transcript
from speechmill_worker.leases import Lease
from speechmill_worker.model import Model, provenance_of
from speechmill_worker.models.setup import Setup
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.recognizer import Recognizer


class RecognitionModel(Model[Recognizer]):
    def __init__(
        self, name: str, find_setup: Callable[[], Setup], settings: Settings, results: Results
    ) -> None:
        super().__init__(name, settings)
        self.fetch = cache(find_setup)
        self._results = results

    @property
    def times_words(self) -> bool:
        return self.fetch().family.traits.has_times

    def _load(self) -> Recognizer:
        return Recognizer(self.fetch(), self._settings)

    def recipe(self, options: AnyOptions, places: Places) -> Recipe:
        return self.fetch().recipe(self._checked(options), self._settings.precision)

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript:
        self.fetch().check(options := self._checked(lease.claim.options))
        recognizer, max_seconds = self.load(), self._settings.max_audio_hours * 3600
        pipeline = Pipeline(lease, options, recognizer, self._results, max_seconds)
        return pipeline.run(file, Provenance(**provenance_of(lease.claim, recipe, recognizer)))

    def _checked(self, options: AnyOptions) -> Options:
        if not isinstance(options, Options):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not synthesize")
        return options
