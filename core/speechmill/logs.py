"""Log lines with a stable name and fields, which the service writes as JSON."""

import logging

from pythonjsonlogger.json import JsonFormatter

_logger = logging.getLogger("speechmill")


def log(
    event: str, level: int = logging.INFO, cause: BaseException | None = None, /, **fields: object
) -> None:
    if _logger.isEnabledFor(level):
        text = " ".join([event, *(f"{name}={value}" for name, value in fields.items())])
        _logger.log(level, "%s", text, exc_info=cause, extra={"event": event, **fields})


def use_json() -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)
