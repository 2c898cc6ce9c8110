"""A recogniser as a worker serves it."""

from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.recipe import Options, Recipe
from speechmill.settings import Settings
from speechmill.store.jobs import Claim
from speechmill.store.results import Results
from speechmill.transcript import Provenance, Transcript
from speechmill_worker.leases import Lease
from speechmill_worker.model import Model, provenance_of
from speechmill_worker.models.setup import Setup
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.recognizer import Recognizer


class RecognitionModel(Model[Recognizer]):
    def __init__(self, setup: Setup, settings: Settings, results: Results) -> None:
        super().__init__(setup.checkpoint.name, settings)
        self._setup = setup
        self._results = results

    def _load(self) -> Recognizer:
        return Recognizer(self._setup, self._settings)

    def recipe(self, claim: Claim) -> Recipe:
        return self._setup.recipe(self._options(claim), self._settings.precision)

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript:
        self._setup.check(options := self._options(lease.claim))
        recognizer, max_seconds = self.load(), self._settings.max_audio_hours * 3600
        pipeline = Pipeline(lease, options, recognizer, self._results, max_seconds)
        return pipeline.run(file, Provenance(**provenance_of(lease.claim, recipe, recognizer)))

    def _options(self, claim: Claim) -> Options:
        if not isinstance(claim.options, Options):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not synthesize")
        return claim.options
