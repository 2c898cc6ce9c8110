"""A synthesiser as a worker serves it."""

from collections.abc import Callable
from functools import cache, partial
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.places.places import Places
from speechmill.places.storage import Storage
from speechmill.settings import Settings
from speechmill.store.results.results import Results
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import AnyOptions, Options, SpeechOptions
from speechmill.transcript.result_options import ResultOptions
from speechmill.transcript.speech import SavedPiece, SpeechProvenance
from speechmill.transcript.vocabulary import recorded
from speechmill_models.engine.loop import Engine
from speechmill_models.text.lexicon import Lexicon
from speechmill_worker.books.reader import read_book
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.catalog.served_model import ServedModel, availability, provenance_of
from speechmill_worker.catalog.voices import ChosenVoice, SynthesizerFiles
from speechmill_worker.context import JobContext
from speechmill_worker.synthesis.earlier import EarlierSpeech
from speechmill_worker.synthesis.pieces import paragraphs_of
from speechmill_worker.synthesis.pipeline import Pipeline
from speechmill_worker.synthesis.reading import Reader
from speechmill_worker.synthesis.record import record_of
from speechmill_worker.synthesis.retries import Retries
from speechmill_worker.transcription.transcriber import Transcriber


class Synthesizer(ServedModel[LoadedModel]):
    def __init__(
        self,
        files: SynthesizerFiles,
        engine: Engine,
        settings: Settings,
        results: Results,
        storage: Storage,
        find_listener: Callable[[], Transcriber],
    ) -> None:
        """The listener is chosen, fetched and loaded when a job first asks to be verified."""
        super().__init__(files.name, settings)
        self._files = files
        self._engine = engine
        self._results = results
        self._storage = storage
        self._find_listener = cache(find_listener)
        self._listener: Transcriber | None = None

    @property
    def failure(self) -> str | None:
        return super().failure or (self._listener.failure if self._listener else None)

    def _load(self) -> LoadedModel:
        return self._files.load(self._engine, self._settings)

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions:
        return self._chosen(self._checked(options), places).result_options

    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript:
        claim, options = job.claim, self._checked(job.claim.options)
        book = read_book(file, options.encoding if claim.text is None else None, job.note_progress)
        chosen = self._chosen(options, self._storage.places.within(claim.roots))
        if chosen.result_options != result_options:
            raise JobError(ErrorCode.SOURCE_CHANGED, "the voice's file changed while it was read")
        with availability():
            synthesizer, listener = self.load(), None
            if options.verify:
                self._listener = self._listener or self._find_listener()
                listener = self._listener.ready(job, Options(language=chosen.voice.language))
            submit = partial(synthesizer.engine.submit, priority=claim.priority)
            retries = Retries(chosen.voice, options, submit, listener, job)
            seconds = self._settings.max_audio_hours * 3600
            if not (paragraphs := paragraphs_of(book, chosen.voice.language)):
                raise JobError(ErrorCode.EMPTY_FILE, "the file holds no text")
            made = SpeechProvenance(**provenance_of(claim, result_options, synthesizer))
            earlier, results = self._earlier(job, made), self._results
            pipeline = Pipeline(job, retries, earlier, synthesizer, results, self._storage, seconds)
            spoken = pipeline.run(paragraphs, Reader(chosen.voice, Lexicon(options.lexicon)))
            return record_of(book, *spoken, made)

    def _earlier(self, job: JobContext, made: SpeechProvenance) -> EarlierSpeech:
        earlier = EarlierSpeech(self._storage, made)
        if not job.claim.policy.is_redo:
            keys, pieces = self._results.earlier_speech(job.claim, job.replaced_key)
            for key in keys:
                earlier.add_result(key)
            for piece in pieces:
                earlier.add_piece(SavedPiece.model_validate(piece))
        return earlier

    def _chosen(self, options: SpeechOptions, places: Places) -> ChosenVoice:
        with availability():
            chosen = self._files.choose_voice(options, places, self._settings.precision)
        listener = self._find_listener().name if options.verify else ""
        kept = options.model_copy(update=recorded({"lexicon": options.lexicon}))
        facts = {"listener": listener, "options": kept}
        return ChosenVoice(chosen.voice, chosen.result_options.model_copy(update=facts))

    def _checked(self, options: AnyOptions) -> SpeechOptions:
        if not isinstance(options, SpeechOptions):
            raise JobError(ErrorCode.INVALID_OPTIONS, f"model {self.name} does not transcribe")
        return options
