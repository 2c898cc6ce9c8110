"""How many spoken cards `--redact cards` takes out, and how many other words go with them.

    python -m benchmarks.redaction [--calls N] [--seed N] [--model M] [--keep FOLDER]

Piper's voices speak made-up calls, which are then cut to the telephone band and coded as 8 kHz
mu-law. Each has one card, said in one of several ways, among sentences with amounts and dates.
A card leaks if four of its digits in a row are left, also with other words between them.
"""

import argparse
import json
import random
import re
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from num2words import num2words
from piper import PiperVoice, SynthesisConfig
from scipy import signal

from benchmarks.runs import run_speechmill
from benchmarks.sets import normalizer
from harness.media import RATE, encode, silence
from speechmill.transcript.document import Transcript
from speechmill_worker.catalog.voices import find_voice

_VOICES = "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"
_ORDINARY = [
    "The total comes to forty nine dollars and ninety nine cents.",
    "I have been a customer since twenty fourteen.",
    "Your delivery is due on the twenty third of March.",
    "That will be one thousand two hundred and fifty pounds in all.",
    "We can send an engineer at ten thirty on Monday.",
    "The contract started on June fifth, twenty twenty one.",
    "I ordered three chairs and two tables last week.",
    "There is a discount of fifteen percent on the first year.",
    "Thank you for waiting, I will put that through for you now.",
    "Could you tell me when the refund will arrive?",
]
_LEADS = ["The card number is", "Okay, it is", "Right, here it comes.", "It's a Visa.", "Ready?"]
_CHATTER = ["sorry, hold on", "did you get that", "then", "um", "let me find my glasses, okay"]
_WAYS = "digits", "doubles", "pairs", "chatter", "slowly", "unbroken"


def spoken(group: str, way: str) -> str:
    if way == "pairs":
        pairs = re.findall("..?", group)
        return " ".join(spoken(p, "doubles") if p[0] == "0" else num2words(int(p)) for p in pairs)
    zero = "oh" if way == "doubles" else "zero"
    text = " ".join(zero if digit == "0" else num2words(int(digit)) for digit in group)
    return re.sub(r"\b(\w+) \1\b", r"double \1", text) if way == "doubles" else text


def call(chance: random.Random, way: str) -> tuple[str, list[tuple[str, bool]]]:
    """The card's number, and each part of the call with whether it is secret."""
    sizes = chance.choice([(4, 4, 4, 4)] * 5 + [(4, 6, 5)])
    groups = ["".join(chance.choices("0123456789", k=size)) for size in sizes]
    said, ordinary = [spoken(group, way) for group in groups], chance.sample(_ORDINARY, 3)
    parts = [(ordinary[0], False), (ordinary[1], False), (chance.choice(_LEADS), False)]
    if way in ("chatter", "slowly"):
        for group in said:
            parts += [(group, True), *[(chance.choice(_CHATTER), False)] * (way == "chatter")]
    else:
        parts.append(((" " if way == "unbroken" else ", ").join(said), True))
    month, year = chance.randint(1, 12), chance.randint(27, 35)
    expiry = chance.choice(
        [spoken(f"{month:02}{year}", "pairs"), f"October {num2words(2000 + year)}"]
    )
    code = spoken(f"{chance.randrange(1000):03}", "digits")
    parts += [("It expires", False), (expiry, True), ("and the security code is", False)]
    return "".join(groups), [*parts, (code, True), (ordinary[2], False)]


@cache
def voice(name: str) -> PiperVoice:
    files = find_voice(name, print)
    return PiperVoice.load(files.model, files.config)


def record(parts: list[tuple[str, bool]], path: Path, chance: random.Random) -> list[list[float]]:
    """Returns the seconds of the secret parts."""
    speaker, how = (
        voice(chance.choice(_VOICES)),
        SynthesisConfig(length_scale=chance.uniform(0.85, 1.25)),
    )
    sounds, secret = [silence(0.5)], []
    for text, is_secret in parts:
        sentence = text if text.endswith((".", "?")) else f"{text}."
        said = np.concatenate([c.audio_float_array for c in speaker.synthesize(sentence, how)])
        start = sum(map(len, sounds)) / RATE
        sounds.append(signal.resample_poly(said, RATE, speaker.config.sample_rate))
        secret += [[start, start + len(sounds[-1]) / RATE]] * is_secret
        sounds.append(silence(chance.uniform(0.2, 1.2)))
    band = signal.butter(4, [300, 3400], "bandpass", fs=RATE, output="sos")
    audio = signal.sosfilt(band, np.concatenate(sounds)) / 2
    audio += np.random.default_rng(chance.randrange(2**32)).normal(0, 0.002, len(audio))
    encode(path, audio, "pcm_mulaw", rate=RATE // 2)
    return secret


def measure(num_calls: int, seed: int, model: str, scratch: Path) -> None:
    chance, calls = random.Random(seed), {}
    (scratch / "calls").mkdir(parents=True)
    for number in range(num_calls):
        digits, parts = call(chance, way := _WAYS[number % len(_WAYS)])
        name = f"{number}-{way}.wav"
        calls[name] = digits, record(parts, scratch / "calls" / name, chance)
    (scratch / "calls.json").write_text(json.dumps(calls))
    files, flags = {name: scratch / "calls" / name for name in calls}, ["--words", "--model", model]
    run_speechmill(files, flags, scratch / "whole")
    run_speechmill(files, [*flags, "--redact", "cards"], scratch / "redacted")
    counts: Counter[str] = Counter()
    for name, (digits, secret) in calls.items():
        outputs = (scratch / run / "out" / f"{name}.json" for run in ("whole", "redacted"))
        counts += score(
            digits, secret, *(Transcript.model_validate_json(o.read_bytes()) for o in outputs)
        )
    print(f"{num_calls - counts['leaks']} of {num_calls} cards have no four digits in a row left.")
    print(f"In {counts['whole']} of them, the unredacted text has four.")
    print(f"{counts['left']} of {counts['secret']} words of cards, expiries and codes are left.")
    lost, other = counts["lost"], counts["other"]
    print(f"{lost} of {other} other words are lost: {lost / other:.2%}.")


def score(
    digits: str, secret: list[list[float]], whole: Transcript, redacted: Transcript
) -> Counter[str]:
    def leaks(transcript: Transcript) -> bool:
        left = re.sub(
            r"\D",
            "",
            re.sub(
                r"\bone\b",
                "1",
                normalizer()(transcript.text.replace("[", "").replace("]", ""), "en"),
            ),
        )
        return any(digits[place : place + 4] in left for place in range(len(digits) - 3))

    counts = Counter(leaks=leaks(redacted), whole=leaks(whole))
    kept = {(w.start, w.word) for segment in redacted.segments for w in segment.words}
    for word in (word for segment in whole.segments for word in segment.words):
        is_kept = (word.start, word.word) in kept
        if any(start - 0.1 <= (word.start + word.end) / 2 <= end + 0.1 for start, end in secret):
            counts.update(secret=1, left=is_kept)
        else:
            counts.update(other=1, lost=not is_kept)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--calls", type=int, default=102)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new one, for the outputs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(given.calls, given.seed, given.model, (given.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
