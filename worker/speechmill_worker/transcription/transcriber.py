"""A recogniser as a worker serves it."""

from collections import Counter
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.outputs.policy import Policy, Requirement
from speechmill.places.places import Places
from speechmill.settings import Settings
from speechmill.store.results.results import Results
from speechmill.transcript.document import Provenance, Transcript
from speechmill.transcript.options import AnyOptions, Options
from speechmill.transcript.result_options import ResultOptions
from speechmill_worker.catalog.recognizers import Recognizers
from speechmill_worker.catalog.served_model import ServedModel, availability, provenance_of
from speechmill_worker.context import JobContext
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.pool import RecognizerPool
from speechmill_worker.transcription.recognizer import LoadedRecognizer


class Transcriber(ServedModel[LoadedRecognizer]):
    def __init__(
        self,
        models: Recognizers,
        pool: RecognizerPool,
        settings: Settings,
        results: Results,
        expected: Options | None = None,
    ) -> None:
        """`load` loads the model that jobs with the expected options are sure to need."""
        super().__init__(models.name, settings)
        self.models = models
        self._pool = pool
        self._results = results
        self._expected = expected or Options()

    @property
    def num_threads(self) -> int:
        return (
            super().num_threads if self._loaded else max(super().num_threads, self._pool.num_slots)
        )

    @property
    def times_words(self) -> bool:
        return self.models.capabilities.has_times

    def requirement(
        self, options: AnyOptions, policy: Policy, asked_at: float, places: Places
    ) -> Requirement:
        if self.models.auto:  # any model's finished work stands, also before a copy of auto
            policy = policy.model_copy(update={"is_model_named": False})
        return super().requirement(options, policy, asked_at, places)

    def _load(self) -> LoadedRecognizer:
        self.models.check(self._expected)
        return LoadedRecognizer(self.models, self._pool, self.models.first(self._expected))

    def ready(self, job: JobContext, options: Options) -> LoadedRecognizer:
        """As `load`, for a job that goes on reporting progress meanwhile."""
        self._pool.wait_for(job, self.models.first(options), self.models.files)
        self.models.check(options)
        self._expected = options
        return self.load()

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions:
        reading = self._checked(options).of_reading()
        with availability():
            return self.models.result_options(reading, self._settings.precision)

    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript:
        recognizer = self.ready(job, options := self._checked(job.claim.options))
        max_seconds = self._settings.max_audio_hours * 3600
        made = Provenance(**provenance_of(job.claim, result_options, recognizer))
        pipeline = Pipeline(job, options.of_reading(), recognizer, self._results, max_seconds)
        transcript = pipeline.run(file, made)
        if self.models.auto and transcript.segments:
            seconds: Counter[str] = Counter()
            for segment in transcript.segments:
                seconds[segment.model] += round(1000 * (segment.end - segment.start))
            made.model = max(seconds, key=seconds.__getitem__)
            with availability():
                made.revision = self.models.files(made.model).checkpoint.revision
        return transcript.model_copy(update={"provenance": made})

    def label(
        self, job: JobContext, transcript: Transcript, options: Options, file: BinaryIO
    ) -> Transcript:
        return self._pool.labeller.label(job, transcript, options, file, self._results)

    def _checked(self, options: AnyOptions) -> Options:
        if not isinstance(options, Options):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not synthesize")
        return options
