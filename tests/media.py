"""Make and read audio for tests."""

import hashlib
import json
from fractions import Fraction
from pathlib import Path

import av
import jiwer
import numpy as np

from speechmill_worker.audio.decoder import Decoder

RATE = 16_000
EXAMPLES = Path(__file__).parent.parent / "examples"
SPOKEN = {
    row["path"]: row["text"]
    for row in map(json.loads, (EXAMPLES / "manifest.jsonl").read_text().splitlines())
}


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def tone(seconds, hertz=440):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)).astype(np.float32)


def encode(path, audio, codec="pcm_s16le", *, rate=RATE, container=None, options=None, keep=None):
    """Write [samples] or [channels, samples]. `keep` is asked about each packet's time."""
    channels = np.atleast_2d(audio).astype(np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(channels)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w+b") as file, av.open(file, "w", container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
        for packet in [*stream.encode(frame), *stream.encode(None)]:
            if keep is None or keep(float(packet.pts * packet.time_base)):
                output.mux(packet)
    return path


def decode(path, max_seconds=1e9):
    with path.open("rb") as file:
        decoder = Decoder(file, max_seconds)
        return np.concatenate(list(decoder.blocks())), decoder


def word_errors(reference, hypothesis):
    def words(text):
        return " ".join("".join(c for c in text.lower() if c.isalnum() or c.isspace()).split())

    return jiwer.wer(words(reference), words(hypothesis))


def tagged(path, label):
    """An MP3's or a WAV's bytes, made different by a title at their end."""
    title = hashlib.sha256(str(label).encode()).hexdigest()[:30].encode()
    if path.suffix == ".wav":
        return path.read_bytes() + b"JUNK" + len(title).to_bytes(4, "little") + title
    return path.read_bytes() + b"TAG" + title.ljust(125, b"\0")
