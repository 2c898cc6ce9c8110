"""Do the files that the report ranks worst hold the word errors?

    python -m benchmarks.ranking SET [--noise KIND_OR_FILE ...] [--half 0|1] [--model NAME]

Adds noise to a share of the set's files, transcribes them all with the real command, and gives the
share of all word errors that lies in the worst tenth, fifth and three tenths of the files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.sets import Recording, read_set, word_errors
from harness.media import decode, encode

Audio = NDArray[np.float32]
_SHARES = (0.1, 0.2, 0.3)
_NUM_VOICES = 6


def noise_of(kind: str, size: int, others: Sequence[Recording], rng: np.random.Generator) -> Audio:
    """White noise, a babble of other recordings, or a stretch of the file that is named."""

    def stretch(path: Path) -> Audio:
        audio = decode(path)[0]
        return np.resize(np.roll(audio, rng.integers(len(audio))), size) / audio.std()

    if kind == "white":
        return rng.standard_normal(size, np.float32)
    if kind == "babble":
        voices = rng.choice(len(others), _NUM_VOICES)
        return np.sum([stretch(others[number].path) for number in voices], axis=0)
    return stretch(Path(kind))


def mixed(audio: Audio, noise: Audio, decibels: float) -> Audio:
    """With the noise that far under the speech."""
    both = audio + noise * audio.std() / noise.std() * 10 ** (-decibels / 20)
    return both / max(1, np.abs(both).max())


def spoil(recordings: Sequence[Recording], folder: Path, given: argparse.Namespace) -> list[bool]:
    """Write each recording, with or without noise. Returns which have it."""
    rng = np.random.default_rng(given.seed)
    is_noisy = rng.permutation(len(recordings)) < given.share * len(recordings)
    for number, recording in enumerate(recordings):
        audio = decode(recording.path)[0]
        if is_noisy[number]:
            others = [other for other in recordings if other is not recording]
            noise = noise_of(rng.choice(given.noise), len(audio), others, rng)
            audio = mixed(audio, noise, rng.uniform(*given.snr))
        encode(folder / f"{number:05}.wav", audio / max(1, np.abs(audio).max()))
    return list(is_noisy)


def held(errors: Sequence[float], scores: Sequence[float], share: float) -> float:
    """The share of the errors that is in this share of the files, from the highest score down."""
    worst = np.argsort(-np.array(scores), kind="stable")[: round(share * len(errors))]
    return float(np.array(errors)[worst].sum() / max(sum(errors), 1))


def measure(folder: Path, given: argparse.Namespace) -> None:
    recordings = read_set(given.set, given.every)
    if given.half is not None:  # by folder, which in LibriSpeech is the speaker
        folders = sorted({recording.path.parent for recording in recordings})[given.half :: 2]
        recordings = [recording for recording in recordings if recording.path.parent in folders]
    is_noisy = spoil(recordings, folder / "in", given)
    command = [sys.executable, "-m", "speechmill_cli", "transcribe", "in", "-o", "out"]
    command += ["--model", given.model, "--report", "report.jsonl"]
    environment = os.environ | {"SPEECHMILL_HOME": str(folder / "home")}
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=sys.stderr)

    lines = list(map(json.loads, (folder / "report.jsonl").read_text().splitlines()))
    outputs = [folder / "out" / f"{Path(line['source']).name}.json" for line in lines]
    texts = [json.loads(path.read_bytes())["text"] for path in outputs]
    errors = word_errors(recordings, texts)
    noisy = sum(count for count, has_noise in zip(errors, is_noisy, strict=True) if has_noise)
    print(
        f"{len(recordings)} files, {sum(r.duration for r in recordings) / 60:.1f} min; "
        f"{sum(errors)} word errors, {noisy} of them in the {sum(is_noisy)} files with noise\n"
    )
    rankings = {
        "The report's `doubt`": [line["doubt"] for line in lines],
        "Files with a warning first": [len(line["warnings"]) for line in lines],
        "Longest first": [recording.duration for recording in recordings],
        "By the true error rate": [
            count / len(r.text.split()) for count, r in zip(errors, recordings, strict=True)
        ],
        "By the true count of errors": errors,
    }
    print("| Order |", " | ".join(f"Worst {share:.0%}" for share in _SHARES), "|")
    print("|---" * (1 + len(_SHARES)) + "|")
    print("| Chance |", " | ".join(f"{share:.0%}" for share in _SHARES), "|")
    for name, scores in rankings.items():
        print(f"| {name} |", " | ".join(f"{held(errors, scores, s):.0%}" for s in _SHARES), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("set", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--noise", nargs="+", default=["white", "babble"], help="or audio files")
    parser.add_argument("--share", type=float, default=0.25, help="of the files that get noise")
    parser.add_argument("--snr", type=float, nargs=2, default=[-5, 5], help="a range, in dB")
    parser.add_argument("--half", type=int, choices=[0, 1], help="use every other folder")
    parser.add_argument("--every", type=int, default=1, help="use every n-th file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder for the audio and the transcripts")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure((given.keep or Path(scratch)).resolve(), given)


if __name__ == "__main__":
    main()
