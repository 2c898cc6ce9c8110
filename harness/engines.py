"""An engine with one model in it."""

from contextlib import closing, contextmanager

from speechmill_models.engine.loop import Engine


@contextmanager
def engine_with(load):
    """Gives the model's queue."""
    with closing(Engine()) as engine:
        yield engine.load(load)
