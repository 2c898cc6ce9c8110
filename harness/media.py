"""Make and read audio for tests."""

import hashlib
import json
from fractions import Fraction
from pathlib import Path

import av
import jiwer
import numpy as np

from speechmill_worker.audio.decode.decoder import Decoder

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


def encode_tracks(path, tracks, *, container=None, options=None, start=0):
    """Each track is (audio, codec) or (audio, codec, stream attributes). MXF gets a picture."""
    with path.open("w+b") as file, av.open(file, "w", container, options=options) as output:
        feeds = []
        if path.suffix == ".mxf":
            film = output.add_stream("mpeg2video", rate=25, width=32, height=32)
            picture = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), "yuv420p")
            count = round(np.shape(tracks[0][0])[-1] / RATE * 25)
            feeds.append((film, [picture.reformat() for _ in range(count)]))
        for audio, codec, *attributes in tracks:
            channels = np.atleast_2d(audio).astype(np.float32)
            layout = {1: "mono", 2: "stereo", 6: "5.1(side)", 8: "7.1"}[len(channels)]
            stream = output.add_stream(codec, rate=48_000, layout=layout, options={"strict": "-2"})
            for name, value in dict(*attributes).items():
                setattr(stream, name, value)
            frames = []
            for offset in range(0, channels.shape[1], RATE):
                samples = channels[:, offset : offset + RATE].copy()
                frames.append(frame := av.AudioFrame.from_ndarray(samples, "fltp", layout))
                frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
                frame.pts = round(start * RATE) + offset
            feeds.append((stream, frames))
        output.start_encoding()
        packets = []
        for stream, frames in feeds:
            for number, frame in enumerate(frames):
                if stream.type == "video":
                    frame.pts = number
                packets += stream.encode(frame)
            packets += stream.encode(None) if frames else []
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def found_at(audio, excerpt):
    """The second at which the excerpt is in the audio, or None."""
    size = 1 << (len(audio) + len(excerpt)).bit_length()
    match = np.fft.irfft(np.fft.rfft(audio, size) * np.fft.rfft(excerpt, size).conj())
    start = int(np.abs(match[: len(audio)]).argmax())
    there = audio[start : start + len(excerpt)]
    likeness = abs(match[start]) / (np.linalg.norm(there) * np.linalg.norm(excerpt) + 1e-9)
    return start / RATE if likeness > 0.8 else None


def flaws(decoder):
    return [(w.code, round(w.start), round(w.end)) for w in decoder.warnings]
