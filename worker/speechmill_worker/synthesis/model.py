"""A synthesiser as a worker serves it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.places.places import Places
from speechmill.recipe import AnyOptions, Recipe, SpeechOptions
from speechmill.settings import Settings
from speechmill.speech import SpeechProvenance
from speechmill.storage import Storage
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


class SpeechModel(Model[Loaded]):
    def __init__(
        self,
        setup: SpeechSetup,
        settings: Settings,
        results: Results,
        storage: Storage,
        find_listener: Callable[[], RecognitionModel],
    ) -> None:
        """The listener is chosen, fetched and loaded when a job first asks to be verified."""
        super().__init__(setup.name, settings)
        self._setup = setup
        self._results = results
        self._storage = storage
        self._find_listener = cache(find_listener)
        self._listener: RecognitionModel | None = None
        self._finding = ThreadPoolExecutor(1)

    @property
    def failure(self) -> str | None:
        return super().failure or (self._listener.failure if self._listener else None)

    def _load(self) -> Loaded:
        return self._setup.load(self._settings)

    def recipe(self, options: AnyOptions, places: Places) -> Recipe:
        return self._cast(self._checked(options), places).recipe

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript:
        claim, text, options = lease.claim, read_text(file), self._checked(lease.claim.options)
        cast = self._cast(options, self._storage.places.within(claim.roots))
        if cast.recipe != recipe:
            raise JobError(ErrorCode.SOURCE_CHANGED, "the voice's file changed while it was read")
        with _availability():
            synthesizer, listener = self.load(), None
            if options.verify:
                self._listener = self._listener or self._find_listener()
                listener = lease.wait_for(self._finding.submit(self._listener.load))
            submit = partial(synthesizer.engine.submit, priority=claim.priority)
            director = Director(cast.voice, options, submit, listener, claim.priority)
            seconds = self._settings.max_audio_hours * 3600
            pipeline = Pipeline(lease, director, synthesizer, self._results, self._storage, seconds)
            return pipeline.run(text, SpeechProvenance(**provenance_of(claim, recipe, synthesizer)))

    def _cast(self, options: SpeechOptions, places: Places) -> Cast:
        with _availability():
            cast = self._setup.cast(options, places, self._settings.precision)
        listener = self._find_listener().name if options.verify else ""
        return Cast(cast.voice, cast.recipe.model_copy(update={"listener": listener}))

    def _checked(self, options: AnyOptions) -> SpeechOptions:
        if not isinstance(options, SpeechOptions):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not transcribe")
        return options


@contextmanager
def _availability() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise JobError(ErrorCode.MODEL_UNAVAILABLE, str(error)) from error
