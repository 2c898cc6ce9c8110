"""Run a module in a process of its own, without the seconds that its imports would take.

The process is forked from one that has imported the large libraries and done nothing else.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

# None of these may read, as it is imported, a variable that tests set. huggingface_hub does.
_IMPORTED = [
    "boto3",
    "speechmill_api.server",
    "speechmill_cli.main",
    "speechmill_cli.run.batch",
    "speechmill_models.families.whisper.runner",
    "speechmill_models.kernels.cpu",
    __name__,
    "harness.frozen",
]


class Forked:
    """As much of Popen as tests need. `stdout` and `stderr` are descriptors."""

    def __init__(self, module, arguments, folder, environment, stdout, stderr, *, is_fresh=False):
        """One that `is_fresh` starts Python anew, for measuring what it loads."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_IMPORTED)
        self.args = [module, *map(str, arguments)]
        with Connection(os.dup(stdout)) as out, Connection(os.dup(stderr)) as errors:
            given = self.args, folder, environment, is_fresh, out, errors
            self._process = context.Process(target=_run, args=given)
            self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, folder, environment, is_fresh, *streams):
    for number, stream in enumerate(streams, 1):
        os.dup2(stream.fileno(), number)
        stream.close()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in environment.items()})
    if is_fresh:
        os.environ["PYTHONPATH"] = str(Path(__file__).parent.parent)
        os.execv(sys.executable, [sys.executable, "-m", *arguments])
    time.tzset()
    sys.argv, sys.path[:0] = arguments, [str(folder)]
    runpy.run_module(arguments[0], run_name="__main__")
