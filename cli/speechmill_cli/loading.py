"""Find a command's model, and load it once a job needs it."""

import threading
import time
from functools import cache, partial
from typing import Any, BinaryIO

from speechmill.errors import JobError, UsageError
from speechmill.places.places import Places
from speechmill.recipe import AnyOptions, Recipe
from speechmill.settings import model_name
from speechmill.store.results import Results
from speechmill.transcript import Transcript
from speechmill_cli.arguments import Call
from speechmill_cli.defaults import default_model
from speechmill_cli.exits import RunError
from speechmill_cli.terminal import count, note
from speechmill_models.errors import EngineClosedError
from speechmill_worker.leases import Lease
from speechmill_worker.loaded import Loaded
from speechmill_worker.model import Model
from speechmill_worker.models.setup import Setup
from speechmill_worker.models.shelf import Shelf
from speechmill_worker.synthesis.model import SpeechModel
from speechmill_worker.transcription.model import RecognitionModel


class LocalModel:
    """Until it is loaded, a job that needs it is handed back, and it `is_missed`.

    A worker is sized by its model, so the command loads it and then starts another.
    """

    def __init__(self, model: Model[Loaded], is_here: bool = True) -> None:
        self.name, self.demand, self.is_missed = model.name, model.demand, threading.Event()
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

    def recipe(self, options: AnyOptions, places: Places) -> Recipe:
        self._need(self._is_here)
        return self._model.recipe(options, places)

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript:
        self._need(self._is_loaded)
        return self._model.run(lease, recipe, file)

    def _need(self, is_met: bool) -> None:
        if not is_met:
            self.is_missed.set()
            raise EngineClosedError


def recognizer_of(call: Call[Any], results: Results) -> LocalModel:
    """A default model is downloaded only if some file needs it."""
    settings, options, shelf = call.settings, call.options, Shelf(call.settings, note)
    name = default_model(settings, options.task)
    here = shelf.setup_if_here(name, with_aligner=options.words)

    @cache
    def find() -> Setup:
        (setup := here or shelf.setup(name, with_aligner=options.words)).check(options)
        return setup

    if is_here := bool(here or settings.model or settings.precision != "auto"):
        name = find().checkpoint.name
    return LocalModel(RecognitionModel(name, find, settings, results), is_here)


def synthesizer_of(call: Call[Any], results: Results) -> LocalModel:
    settings, shelf = call.settings, Shelf(call.settings, note)
    setup = shelf.speech_setup(settings.synthesizers[0])
    find_listener = cache(partial(listener_of, shelf, results))  # which may import torch
    # A wrong voice or listener is refused now, and not by each job.
    try:
        setup.cast(call.options, call.storage.places, settings.precision)
    except JobError as error:
        raise UsageError(f"--voice: {error.message}") from error
    if call.options.verify:
        find_listener().fetch()
    return LocalModel(SpeechModel(setup, settings, results, call.storage, find_listener))


def load(model: Model[Loaded]) -> Loaded:
    try:
        return model.load()
    except (RuntimeError, OSError, MemoryError, FloatingPointError) as error:
        raise RunError(f"cannot run {model.name}: {error}") from error


def listener_of(shelf: Shelf, results: Results) -> RecognitionModel:
    """The default recogniser, which verifies speech."""
    name = model_name(default_model(shelf.settings))
    find = partial(shelf.setup, name, with_aligner=False)
    return RecognitionModel(name, find, shelf.settings, results)
