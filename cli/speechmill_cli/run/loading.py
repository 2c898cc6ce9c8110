"""Find a command's model, and load it once a job needs it."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, BinaryIO

from speechmill.errors import JobError, UsageError
from speechmill.places.places import Places
from speechmill.settings import AUTO, Settings, model_name
from speechmill.store.results.results import Results
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import AnyOptions, Options
from speechmill.transcript.result_options import ResultOptions
from speechmill_cli.exits import RunError
from speechmill_cli.run.arguments import Call
from speechmill_cli.terminal.text import count, note
from speechmill_models.engine.loop import Engine
from speechmill_models.errors import LOAD_FAULTS, EngineClosedError
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.catalog.served_model import ServedModel
from speechmill_worker.context import JobContext
from speechmill_worker.synthesis.synthesizer import Synthesizer
from speechmill_worker.transcription.pool import RecognizerPool
from speechmill_worker.transcription.transcriber import Transcriber


class LocalModel:
    """Until it is loaded, a job that needs it is handed back, and it `is_missed`.

    A worker is sized by its model, so the command loads it and then starts another.
    """

    def __init__(
        self, model: ServedModel[LoadedModel], check: Callable[[], object] = lambda: None
    ) -> None:
        """`check` raises if something else that the jobs will need cannot be had."""
        self.name, self.requirement, self.label = model.name, model.requirement, model.label
        self.check = cache(check)
        self.is_missed = threading.Event()
        self._model, self._is_loaded = model, False

    num_threads = property(lambda self: self._model.num_threads)
    device = property(lambda self: self._model.device)
    failure = property(lambda self: self._model.failure)
    times_words = property(lambda self: self._model.times_words)

    def load(self) -> None:
        if not self._is_loaded:
            note(f"Loading {self.name}")
            started, loaded = time.monotonic(), load(self._model)
            note(
                f"Ready in {time.monotonic() - started:.1f} s: {loaded.device}, "
                f"{loaded.precision}, {count(loaded.engine.num_slots, 'slot')}"
            )
        self._is_loaded = True
        self.is_missed.clear()

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions:
        return self._model.result_options(options, places)

    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript:
        if not self._is_loaded:
            self.is_missed.set()
            raise EngineClosedError
        return self._model.run(job, result_options, file)


def recognizer_of(call: Call[Any], results: Results) -> LocalModel:
    """A default model is downloaded only if some file needs it."""
    settings, options, catalog = call.settings, call.options, Catalog(call.settings, note)
    models = catalog.recognizers(default_model(settings), with_aligner=options.needs_words)
    if not models.auto:
        models = replace(models, name=models.files(models.name).checkpoint.name)
    if not models.auto or catalog.has(models.first(options)):
        models.check(options)
    pool = RecognizerPool(Engine(), catalog)
    transcriber = Transcriber(models, pool, settings, results, options)
    if options.hears_voices:
        return LocalModel(transcriber, catalog.speaker_model)
    return LocalModel(transcriber)


def synthesizer_of(call: Call[Any], results: Results) -> LocalModel:
    settings, catalog = call.settings, Catalog(call.settings, note)
    files, pool = catalog.synthesizer(settings.synthesizers[0]), RecognizerPool(Engine(), catalog)
    find_listener = cache(partial(listener_of, catalog, pool, results))  # which may import torch
    # A wrong voice or listener is refused now, and not by each job.
    try:
        chosen = files.choose_voice(call.options, call.storage.places, settings.precision)
    except JobError as error:
        raise UsageError(f"--voice: {error.message}") from error
    if call.options.verify:
        models = find_listener().models
        models.files(models.first(Options(language=chosen.voice.language)))
    synthesizer = Synthesizer(files, pool.engine, settings, results, call.storage, find_listener)
    return LocalModel(synthesizer)


def default_model(settings: Settings) -> str:
    """SPEECHMILL_MODELS is only what a service offers."""
    return model_name(settings.model or AUTO)


def load(model: ServedModel[LoadedModel]) -> LoadedModel:
    try:
        return model.load()
    except LOAD_FAULTS as error:
        raise RunError(f"cannot run {model.name}: {error}") from error


def listener_of(catalog: Catalog, pool: RecognizerPool, results: Results) -> Transcriber:
    """The default recogniser, which verifies speech."""
    models = catalog.recognizers(default_model(catalog.settings), with_aligner=False)
    return Transcriber(models, pool, catalog.settings, results)
