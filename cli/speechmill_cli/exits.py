"""How a command ends when it does not run to its end."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from speechmill.errors import UsageError
from speechmill_models.errors import ModelError, RequestError

FAILED, WRONG_CALL = 1, 2
_RESUME = "Run the same command again to do what is left."


class RunError(Exception):
    """The run broke off for a reason that is no file's fault."""


class _Stopped(KeyboardInterrupt):
    pass


@contextmanager
def exiting() -> Iterator[None]:
    def stop(number: int, _frame: object) -> None:
        raise _Stopped(number)

    def swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
        # A signal can land in a callback from FFmpeg, from which no exception gets out.
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            _exit_stopped(unraisable.exc_value)
        sys.__unraisablehook__(unraisable)

    signal.signal(signal.SIGTERM, stop)
    sys.unraisablehook = swallowed
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    try:
        yield
    except (UsageError, ModelError, RequestError) as error:
        _exit(WRONG_CALL, f"Error: {error}")
    except RunError as error:
        _exit(FAILED, f"Error: {error}\n{_RESUME}")
    except KeyboardInterrupt as stopped:
        _exit_stopped(stopped)


def leave(status: int) -> NoReturn:
    """Exit without waiting for threads: one may be hung, or deep in a download or a step."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _exit_stopped(stopped: KeyboardInterrupt) -> NoReturn:
    number = stopped.args[0] if isinstance(stopped, _Stopped) else signal.SIGINT
    _exit(128 + number, f"Stopped. {_RESUME}")


def _exit(status: int, message: str) -> NoReturn:
    with suppress(OSError):
        sys.stdout.flush()
        print(message, file=sys.stderr, flush=True)
    leave(status)
