"""Time OuteTTS 0.2 at its real size, with 16 requests at once and one at a time.

    python -m benchmarks.outetts [--steps N] [--batch N] [--alone N] [--device D] [--precision P]

The weights are random, so each request is given a fixed number of steps. The speaker is as long as
the makers' en_male_1. Times include the prompt and the codec. Nothing else should be running.
"""

import argparse
import tempfile
import time
from contextlib import closing

from harness.outetts import CONFIG, build, profile
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.engine.loop import Engine
from speechmill_models.families.outetts.family import OuteTts
from speechmill_models.kernels.choice import choose_kernels
from speechmill_models.synthesis import SynthesisRequest, VoiceChoice

TEXT = {"hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24}
TEXT |= {"num_attention_heads": 14, "num_key_value_heads": 2, "vocab_size": 157_696}
CODEC = {"depth": 512, "width": 768, "hidden": 2304}
# The made-up tokenizer has few merges, so short words give the real number of tokens.
SPEAKER = profile("the in on an at to " * 5, codes_per_word=22)
SENTENCE = "An inn on the then or at a theater in the north"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=600, help="of each request; 75 make a second")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--alone", type=int, default=2, help="how many are timed one at a time")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()
    kernels = choose_kernels(given.device, given.precision, "bfloat16")
    with tempfile.TemporaryDirectory() as folder:
        files = build(folder, CONFIG | TEXT, CODEC, eagerness=-100, dtype="bfloat16")
        family = OuteTts(Checkpoint.in_folder(files))
        engine = Engine()
        queue = engine.load(lambda: family.load(kernels, given.batch))
    voice = family.voice(VoiceChoice(profile=SPEAKER))

    def timed(count: int, steps: int) -> list[float]:
        """Seconds for each request: of audio, in all, and of the prompt."""
        request = SynthesisRequest(voice, SENTENCE, voice.sampling, max_steps=steps)
        started = time.perf_counter()
        results = [future.result() for future in [queue.submit(request) for _ in range(count)]]
        seconds = time.perf_counter() - started
        assert all(result.usage.completion_tokens == steps for result in results)
        audio = sum(len(result.audio) / result.sample_rate for result in results)
        prefill = sum(result.usage.prefill_seconds for result in results)
        return [total / count for total in (audio, seconds, prefill)]

    with closing(engine):
        timed(1, 20)  # to warm up
        runs = [timed(1, given.steps) for _ in range(given.alone)]
        alone = [sum(column) / given.alone for column in zip(*runs, strict=True)]
        rows = {"one at a time": alone, f"{given.batch} at once": timed(given.batch, given.steps)}
    print(f"{kernels.precision} on {kernels.device}, {alone[0]:.1f} s of audio for each request")
    print("| Requests | Seconds each | Of which prompt | Times real time | Ratio |")
    print("|---|---|---|---|---|")
    for name, (audio, seconds, prefill) in rows.items():
        figures = f"{seconds:.2f} | {prefill:.2f} | {audio / seconds:.2f}"
        print(f"| {name} | {figures} | {alone[1] / seconds:.1f} |")


if __name__ == "__main__":
    main()
