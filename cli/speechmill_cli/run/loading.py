"""Find a command's model, and load it once a job needs it."""

import threading
import time
from functools import cache, partial
from typing import Any, BinaryIO

from speechmill.errors import JobError, UsageError
from speechmill.places.places import Places
from speechmill.settings import model_name
from speechmill.store.results.results import Results
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import AnyOptions
from speechmill.transcript.result_options import ResultOptions
from speechmill_cli.exits import RunError
from speechmill_cli.run.arguments import Call
from speechmill_cli.terminal.text import count, note
from speechmill_models.errors import EngineClosedError
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.catalog.defaults import default_model
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.catalog.recognizers import RecognizerFiles
from speechmill_worker.catalog.served_model import ServedModel
from speechmill_worker.context import JobContext
from speechmill_worker.synthesis.synthesizer import Synthesizer
from speechmill_worker.transcription.transcriber import Transcriber


class LocalModel:
    """Until it is loaded, a job that needs it is handed back, and it `is_missed`.

    A worker is sized by its model, so the command loads it and then starts another.
    """

    def __init__(self, model: ServedModel[LoadedModel], is_here: bool = True) -> None:
        self.name, self.requirement, self.is_missed = (
            model.name,
            model.requirement,
            threading.Event(),
        )
        self._model, self._is_here, self._is_loaded = model, is_here, False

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
        self._is_here = self._is_loaded = True
        self.is_missed.clear()

    def result_options(self, options: AnyOptions, places: Places) -> ResultOptions:
        self._need(self._is_here)
        return self._model.result_options(options, places)

    def run(self, job: JobContext, result_options: ResultOptions, file: BinaryIO) -> Transcript:
        self._need(self._is_loaded)
        return self._model.run(job, result_options, file)

    def _need(self, is_met: bool) -> None:
        if not is_met:
            self.is_missed.set()
            raise EngineClosedError


def recognizer_of(call: Call[Any], results: Results) -> LocalModel:
    """A default model is downloaded only if some file needs it."""
    settings, options, catalog = call.settings, call.options, Catalog(call.settings, note)
    name = default_model(settings, options.task)
    here = catalog.recognizer_if_here(name, with_aligner=options.words)

    @cache
    def find() -> RecognizerFiles:
        (files := here or catalog.recognizer(name, with_aligner=options.words)).check(options)
        return files

    if is_here := bool(here or settings.model or settings.precision != "auto"):
        name = find().checkpoint.name
    return LocalModel(Transcriber(name, find, settings, results), is_here)


def synthesizer_of(call: Call[Any], results: Results) -> LocalModel:
    settings, catalog = call.settings, Catalog(call.settings, note)
    files = catalog.synthesizer(settings.synthesizers[0])
    find_listener = cache(partial(listener_of, catalog, results))  # which may import torch
    # A wrong voice or listener is refused now, and not by each job.
    try:
        files.choose_voice(call.options, call.storage.places, settings.precision)
    except JobError as error:
        raise UsageError(f"--voice: {error.message}") from error
    if call.options.verify:
        find_listener().fetch()
    return LocalModel(Synthesizer(files, settings, results, call.storage, find_listener))


def load(model: ServedModel[LoadedModel]) -> LoadedModel:
    try:
        return model.load()
    except (RuntimeError, OSError, MemoryError, FloatingPointError) as error:
        raise RunError(f"cannot run {model.name}: {error}") from error


def listener_of(catalog: Catalog, results: Results) -> Transcriber:
    """The default recogniser, which verifies speech."""
    name = model_name(default_model(catalog.settings))
    find = partial(catalog.recognizer, name, with_aligner=False)
    return Transcriber(name, find, catalog.settings, results)
