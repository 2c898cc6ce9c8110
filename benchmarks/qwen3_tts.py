"""Time Qwen3-TTS at the size of the 0.6B model: many pieces at once, and one at a time.

    python -m benchmarks.qwen3_tts [--batch N] [--frames N] [--device D] [--precision P]

The weights are random, so each piece is given a fixed number of frames, and a text of the length
that goes with them. Nothing else should be running.
"""

import argparse
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from harness.qwen3_tts import NEVER, PUBLISHED, build
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.engine.loop import Engine
from speechmill_models.families.qwen3_tts.family import Qwen3Tts
from speechmill_models.kernels.choice import choose_kernels
from speechmill_models.synthesis import SynthesisRequest, VoiceChoice

FRAMES_PER_TOKEN = 4


class TimedCodec:
    def __init__(self, codec):
        self.seconds = 0.0
        self._codec = codec

    def __call__(self, *arguments):
        started = time.perf_counter()
        samples = self._codec(*arguments)
        self.seconds += time.perf_counter() - started
        return samples


def speeds(queue, codec, batches: list[list[SynthesisRequest]]) -> tuple[float, float]:
    """Times real time, with the codec's time and without."""
    codec.seconds, spoken, started = 0.0, 0.0, time.perf_counter()
    for batch in batches:
        for future in [queue.submit(request) for request in batch]:
            result = future.result()
            assert result.hit_token_limit
            spoken += len(result.audio) / result.sample_rate
    seconds = time.perf_counter() - started
    return spoken / seconds, spoken / (seconds - codec.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--alone", type=int, default=2, help="pieces that are timed one at a time")
    parser.add_argument("--frames", type=int, default=25, help="of 80 ms, in each piece")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()
    kernels = codec = None

    def load():
        nonlocal kernels, codec
        # On the engine's thread, because the kernels set the number of threads for their own.
        kernels = choose_kernels(given.device, given.precision, "bfloat16")
        runner = family.load(kernels, given.batch)
        runner.codec = codec = TimedCodec(runner.codec)
        return runner

    with tempfile.TemporaryDirectory() as folder:
        family = Qwen3Tts(Checkpoint.in_folder(build(Path(folder), size=PUBLISHED, ending=NEVER)))
        engine = Engine()
        queue = engine.load(load)
    voice = family.voice(VoiceChoice(language="en"))
    text = "a" * -(-given.frames // FRAMES_PER_TOKEN)  # here a letter is a token
    requests = [
        SynthesisRequest(voice, text, replace(voice.sampling, seed=seed), max_steps=given.frames)
        for seed in range(given.batch)
    ]
    with closing(engine):
        speeds(queue, codec, [[replace(requests[0], max_steps=2)]])  # to warm up
        alone = speeds(queue, codec, [[request] for request in requests[: given.alone]])
        together = speeds(queue, codec, [requests])
    print(f"| Times real time, {kernels.precision} | With the codec | Without |\n|---|---|---|")
    print(f"| One at a time | {alone[0]:.2f} | {alone[1]:.2f} |")
    print(f"| {given.batch} at once | {together[0]:.2f} | {together[1]:.2f} |")
    print(f"| Ratio | {together[0] / alone[0]:.1f} | {together[1] / alone[1]:.1f} |")


if __name__ == "__main__":
    main()
