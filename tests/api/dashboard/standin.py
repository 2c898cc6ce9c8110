"""The service's stand-in model, which also says what a prompt gives it: `say ONE|TWO|THREE`."""

from dataclasses import replace

from speechmill_cli.main import app
from speechmill_models.recognition import Span, TimedWord
from speechmill_worker.transcription import pool
from speechmill_worker.transcription.readers import faults
from tests.standin import Runner


class Speaker(Runner):
    def result(self, window):
        result = super().result(window)
        if not window.order.startswith("say "):
            return result
        lines = window.order.removeprefix("say ").split("|")
        step = window.seconds / len(lines)
        words = [TimedWord(f" {t}", n * step, (n + 1) * step, 0.9) for n, t in enumerate(lines)]
        spans = [Span(word.start, word.end, word.text, -0.1, (word,)) for word in words]
        return replace(result, spans=spans)


if __name__ == "__main__":
    pool.load_runner = lambda *_: (Speaker(2), "stand-in", "none")
    # Giving back the prompt, in few words, is just what this model is for.
    faults.like_prompt = faults.find_fault = lambda *_, **__: None
    app(prog_name="speechmill")
