"""A synthesiser as a worker serves it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.recipe import Recipe, SpeechOptions
from speechmill.settings import Settings
from speechmill.speech import SpeechProvenance
from speechmill.storage import Storage
from speechmill.store.jobs import Claim
from speechmill.store.results import Results
from speechmill.transcript import Transcript
from speechmill_models.errors import ModelError
from speechmill_worker.leases import Lease
from speechmill_worker.loaded import Loaded
from speechmill_worker.model import Model, provenance_of
from speechmill_worker.models.voices import Cast, SpeechSetup
from speechmill_worker.synthesis.pipeline import Pipeline
from speechmill_worker.synthesis.takes import Director
from speechmill_worker.synthesis.text import read_text
from speechmill_worker.transcription.model import RecognitionModel
from speechmill_worker.transcription.recognizer import Recognizer


class SpeechModel(Model[Loaded]):
    def __init__(
        self,
        setup: SpeechSetup,
        settings: Settings,
        results: Results,
        storage: Storage,
        find_listener: Callable[[], RecognitionModel],
    ) -> None:
        """`find_listener` is called when a job first asks to be verified."""
        super().__init__(setup.name, settings)
        self._setup = setup
        self._results = results
        self._storage = storage
        self._find_listener = find_listener
        self._listener: RecognitionModel | None = None
        self._finding = ThreadPoolExecutor(1)

    @property
    def failure(self) -> str | None:
        return super().failure or (self._listener.failure if self._listener else None)

    def _load(self) -> Loaded:
        return self._setup.load(self._settings)

    def recipe(self, claim: Claim) -> Recipe:
        return self._cast(claim).recipe

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript:
        claim, text, cast = lease.claim, read_text(file), self._cast(lease.claim)
        if cast.recipe != recipe:
            raise JobError(ErrorCode.SOURCE_CHANGED, "the voice's file changed while it was read")
        with _availability():
            options, synthesizer = self._options(claim), self.load()
            listener = self._wait_for_listener(lease) if options.verify else None
            submit = partial(synthesizer.engine.submit, priority=claim.priority)
            director = Director(cast.voice, options, submit, listener, claim.priority)
            seconds = self._settings.max_audio_hours * 3600
            pipeline = Pipeline(lease, director, synthesizer, self._results, self._storage, seconds)
            return pipeline.run(text, SpeechProvenance(**provenance_of(claim, recipe, synthesizer)))

    def _wait_for_listener(self, lease: Lease) -> Recognizer:
        """A download may take longer than a job is allowed to stand still."""

        def find() -> Recognizer:
            self._listener = self._listener or self._find_listener()
            return self._listener.load()

        finding = self._finding.submit(find)
        while not wait([finding], timeout=0.5).done:
            lease.note_progress()
        return finding.result()

    def _cast(self, claim: Claim) -> Cast:
        with _availability():
            places = self._storage.places.within(claim.roots)
            return self._setup.cast(self._options(claim), places, self._settings.precision)

    def _options(self, claim: Claim) -> SpeechOptions:
        if not isinstance(claim.options, SpeechOptions):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not transcribe")
        return claim.options


@contextmanager
def _availability() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise JobError(ErrorCode.MODEL_UNAVAILABLE, str(error)) from error
