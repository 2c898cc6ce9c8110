"""How a command ends when it does not run to its end."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from speechmill.errors import ApiError, UsageError
from speechmill.store.errors import StoreError
from speechmill_models.errors import ModelError, RequestError

FAILED, WRONG_CALL = 1, 2
WRONG_CALLS = UsageError, ModelError, RequestError
_RESUME = "Run the same command again to do what is left."


class RunError(Exception):
    """The run broke off for a reason that is no file's fault."""


class _Stopped(KeyboardInterrupt):
    pass


@contextmanager
def exiting(advice: str = _RESUME, *, is_service: bool = False) -> Iterator[None]:
    """A signal is how a service is meant to end, so for one it gives the status 0."""
    advice = "" if is_service else advice

    def stop(number: int, _frame: object) -> None:
        if is_service:  # a second SIGTERM must not cut short the handing back of jobs
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Stopped(number)

    def exit_stopped(stopped: KeyboardInterrupt) -> NoReturn:
        if is_service:
            leave(0)
        number = stopped.args[0] if isinstance(stopped, _Stopped) else signal.SIGINT
        _exit(128 + number, f"Stopped. {advice}")

    def swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
        # A signal can land in a callback from FFmpeg, from which no exception gets out.
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            exit_stopped(unraisable.exc_value)
        sys.__unraisablehook__(unraisable)

    signal.signal(signal.SIGTERM, stop)
    sys.unraisablehook = swallowed
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    try:
        yield
    except WRONG_CALLS as error:
        _exit(WRONG_CALL, f"Error: {error}")
    except ApiError as error:
        _exit(WRONG_CALL if 400 <= error.status < 500 else FAILED, f"Error: {error} ({error.code})")
    except StoreError as error:
        _exit(WRONG_CALL, f"Error: {error} ({error.code})")
    except RunError as error:
        _exit(FAILED, f"Error: {error}\n{advice}")
    except KeyboardInterrupt as stopped:
        exit_stopped(stopped)


def leave(status: int) -> NoReturn:
    """Exit without waiting for threads: one may be hung, or deep in a download or a step."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _exit(status: int, message: str) -> NoReturn:
    with suppress(OSError):
        sys.stdout.flush()
        print(message.strip(), file=sys.stderr, flush=True)
    leave(status)
