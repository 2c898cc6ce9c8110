"""What can go wrong between a model's name and a result."""

LOAD_FAULTS = RuntimeError, OSError, MemoryError, FloatingPointError  # of the machine or the device


class ModelError(Exception):
    """A checkpoint cannot be found or loaded, or not on the device that was asked for."""


class RequestError(ValueError):
    """A request asks for something that the model cannot do."""


class EngineClosedError(RuntimeError):
    """The engine stopped before it finished the request."""
