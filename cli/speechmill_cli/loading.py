"""Load a model for a command."""

from speechmill.settings import model_name
from speechmill.store.results import Results
from speechmill_cli.defaults import default_model
from speechmill_cli.exits import RunError
from speechmill_worker.loaded import Loaded
from speechmill_worker.model import Model
from speechmill_worker.models.shelf import Shelf
from speechmill_worker.transcription.model import RecognitionModel


def load(model: Model[Loaded]) -> Loaded:
    try:
        return model.load()
    except (RuntimeError, OSError, MemoryError, FloatingPointError) as error:
        raise RunError(f"cannot run {model.name}: {error}") from error


def listener_of(shelf: Shelf, results: Results) -> RecognitionModel:
    """The default recogniser, which verifies speech."""
    setup = shelf.setup(model_name(default_model(shelf.settings)), with_aligner=False)
    return RecognitionModel(setup, shelf.settings, results)
