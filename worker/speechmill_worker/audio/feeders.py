"""Processes that turn files into windows, so that a GPU is fed by more cores than Python's one.

Each reading has a socket and a thread of its own. The socket's small buffer holds the thread back,
and closing it ends the reading.
"""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill_worker.audio.feed import Decoded, FeedOptions, windows_of
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.audio.speech.windows import Window


class _Feeder:
    def __init__(self) -> None:
        self.num_readings = 0
        self.control, theirs = socket.socketpair()
        with theirs:
            # -P keeps the user's folder off the path. In its own session, it misses the Ctrl+C
            # on which the worker finishes its jobs. It ends when this process does.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                start_new_session=True,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )


class Feeders:
    def __init__(self, count: int) -> None:
        self._feeders = [_Feeder() for _ in range(count)]
        self._choosing = threading.Lock()

    def windows_of(
        self, file: BinaryIO, options: FeedOptions, tell: Callable[[Decoded], None]
    ) -> Iterator[Window]:
        ours, theirs = Pipe()
        with self._choosing:
            self._feeders = [f if f.process.poll() is None else _Feeder() for f in self._feeders]
            feeder = min(self._feeders, key=lambda each: each.num_readings)
            feeder.num_readings += 1
        try:
            with ours:
                with theirs:
                    ours.send(options)
                    socket.send_fds(feeder.control, [b"."], [file.fileno(), theirs.fileno()])
                while (message := ours.recv()) is not None:
                    if isinstance(message, Window):
                        yield message
                    elif isinstance(message, Decoded):
                        tell(message)
                    else:
                        raise message
        except (EOFError, ConnectionError) as error:
            raise JobError(ErrorCode.INTERNAL, "the process that decoded it died") from error
        finally:
            with self._choosing:
                feeder.num_readings -= 1


def _read(detector: SpeechDetector, file_descriptor: int, socket_descriptor: int) -> None:
    with (
        os.fdopen(file_descriptor, "rb") as file,
        Connection(socket_descriptor) as job,
        suppress(ConnectionError),  # the job was given up
    ):
        try:
            for window in windows_of(detector, file, job.recv(), job.send):
                job.send(window)
        except (JobError, OSError) as error:
            job.send(error)
        except Exception as error:  # which may not survive pickling
            job.send(RuntimeError(repr(error)))
        else:
            job.send(None)


def _serve() -> None:
    detector, control = SpeechDetector(), socket.socket(fileno=sys.stdin.fileno())
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        threading.Thread(target=_read, args=(detector, *descriptors)).start()
    os._exit(0)


if __name__ == "__main__":
    _serve()
