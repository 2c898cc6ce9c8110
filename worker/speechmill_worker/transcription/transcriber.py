"""A recogniser as a worker serves it."""

from collections.abc import Callable
from functools import cache
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.places.places import Places
from speechmill.settings import Settings
from speechmill.store.results.results import Results
from speechmill.transcript.document import Provenance, Transcript
from speechmill.transcript.options import AnyOptions, Options
from speechmill.transcript.result_options import ResultOptions
from speechmill_worker.catalog.recognizers import RecognizerFiles
from speechmill_worker.catalog.served_model import ServedModel, provenance_of
from speechmill_worker.context import JobContext
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.recognizer import LoadedRecognizer


class Transcriber(ServedModel[LoadedRecognizer]):
    def __init__(
        self,
        name: str,
        find_files: Callable[[], RecognizerFiles],
        settings: Settings,
        results: Results,
    ) -> None:
        super().__init__(name, settings)
        self.fetch = cache(find_files)
        self._results = results

    @property
    def times_words(self) -> bool:
        return self.fetch().family.capabilities.has_times

    def _load(self) -> LoadedRecognizer:
        return LoadedRecognizer(self.fetch(), self._settings)

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions:
        return self.fetch().result_options(self._checked(options), self._settings.precision)

    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript:
        self.fetch().check(options := self._checked(job.claim.options))
        recognizer, max_seconds = self.load(), self._settings.max_audio_hours * 3600
        pipeline = Pipeline(job, options, recognizer, self._results, max_seconds)
        return pipeline.run(
            file, Provenance(**provenance_of(job.claim, result_options, recognizer))
        )

    def _checked(self, options: AnyOptions) -> Options:
        if not isinstance(options, Options):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not synthesize")
        return options
