"""Load a model for a command."""

from speechmill_cli.exits import RunError
from speechmill_worker.model import Model
from speechmill_worker.transcription.recognizer import Recognizer


def load(model: Model) -> Recognizer:
    try:
        return model.load()
    except (RuntimeError, OSError, MemoryError, FloatingPointError) as error:
        raise RunError(f"cannot run {model.name}: {error}") from error
