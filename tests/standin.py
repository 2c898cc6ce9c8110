"""The real command with a stand-in for the model's tensors, and faults that a test can order.

Decoding, speech detection, the engine's loop and all of the service are real. A job's prompt
says how its windows behave, and STANDIN_FAULT what happens to this process.
"""

import hashlib
import os
import resource
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import OperationalError

from speechmill.outputs.files import Outputs
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.results.results import Results
from speechmill_cli.main import app
from speechmill_models.engine.request import Sequence
from speechmill_models.recognition import RecognitionResult, Span, TimedWord
from speechmill_worker.transcription import pool

FOLDER = Path(os.environ["STANDIN_FOLDER"])


@dataclass(eq=False, kw_only=True)
class Window(Sequence):
    text: str
    seconds: float
    order: str
    began: float = 0


class Runner:
    prefill_size = 1

    def __init__(self, num_slots):
        self.num_slots = num_slots

    def open(self, request):
        seconds = len(request.audio) / 16_000
        text = hashlib.shake_128(request.audio.tobytes()).hexdigest(8 + int(seconds * 6))
        if request.prompt == "hang the thread":
            threading.Event().wait()
        return Window(text=text, seconds=seconds, order=request.prompt or "")

    def prefill(self, windows):
        for window in windows:
            window.began = time.monotonic()
            if window.order == "crash":
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                signal.raise_signal(signal.SIGSEGV)
            if window.order == "hang the engine":
                threading.Event().wait()

    def decode(self, windows):
        time.sleep(0.01)
        if len(windows) > 1 and any(window.order == "greedy" for window in windows):
            raise RuntimeError("CUDA out of memory")
        for window in windows:
            age = time.monotonic() - window.began
            is_held = window.order == "hold" and not (FOLDER / "go").exists()
            window.finished = not is_held and age >= {"slow": 0.4, "greedy": 0.1}.get(
                window.order, 0
            )

    def result(self, window):
        with (FOLDER / "windows").open("a") as log:
            print(window.text, file=log)
        word = TimedWord(f" {window.text}", 0, window.seconds, 0.9)
        span = Span(0, window.seconds, word.text, -0.1, (word,))
        return RecognitionResult([], [span], "en", 1, -0.1, 0, False, False, window.usage)

    def clear(self, slot):
        pass


def order_fault(fault):
    kind, _, step = fault.partition(" ")
    if kind == "clock":
        real = time.time
        time.time = lambda: real() + float(step)
        return
    owner = {"claim": Jobs, "write": Outputs}.get(step, Results)
    method = getattr(owner, step)

    def once(*arguments, **named):
        setattr(owner, step, method)
        if kind != "die-before":
            method(*arguments, **named)
        if kind == "lose-reply":
            raise OperationalError("COMMIT", None, OSError("the connection was cut"))
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, step, once)


if __name__ == "__main__":
    pool.load_runner = lambda _, settings: (Runner(settings.slots or 2), "stand-in", "none")
    if fault := os.environ.get("STANDIN_FAULT"):
        order_fault(fault)
    app(prog_name="speechmill")
