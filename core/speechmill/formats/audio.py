"""Speech in each audio format, from its 16-bit samples, in memory that does not grow with it."""

import io
import struct
import tempfile
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import IO, Any, NamedTuple

from speechmill.places.base import CHUNK_BYTES
from speechmill.transcript.speech import BYTES_PER_SECOND, SAMPLE_RATE, Chapter, Cover, Speech

_MAX_RIFF_BYTES = 0xFFFFFFFF
_MAX_HELD_BYTES = 300 * BYTES_PER_SECOND
_WITH_CHAPTERS, _WITH_COVER = ("mp4", "mp3"), ("mp4", "mp3", "flac")
_MILLISECOND = Fraction(1, 1000)


class Codec(NamedTuple):
    """By FFmpeg's names."""

    container: str
    name: str
    bit_rate: int = 0
    options: tuple[tuple[str, str], ...] = ()


class Tags(NamedTuple):
    texts: dict[str, str]  # by FFmpeg's names
    chapters: Sequence[Chapter] = ()
    cover: Cover | None = None

    @classmethod
    def of(cls, speech: Speech) -> "Tags":
        texts = {"title": speech.title, "album": speech.title, "artist": speech.author}
        return cls(
            {name: text for name, text in texts.items() if text}, speech.chapters, speech.cover
        )


_NO_TAGS = Tags({})


WAV, PCM = Codec("wav", "pcm_s16le"), Codec("s16le", "pcm_s16le")  # which need no encoder


def wav_header(num_bytes: int | None, rate: int = SAMPLE_RATE) -> bytes:
    """Of 16-bit mono. With None it says that the length is unknown."""
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, rate, 2 * rate, 2, 16)
    open_ended = form + struct.pack("<4sI", b"data", _MAX_RIFF_BYTES)
    if num_bytes is None:
        return struct.pack("<4sI4s", b"RIFF", _MAX_RIFF_BYTES, b"WAVE") + open_ended
    if num_bytes + 36 < _MAX_RIFF_BYTES:
        riff = struct.pack("<4sI4s", b"RIFF", num_bytes + 36, b"WAVE")
        return riff + form + struct.pack("<4sI", b"data", num_bytes)
    riff = struct.pack("<4sI4s", b"RF64", _MAX_RIFF_BYTES, b"WAVE")  # past 4 GB
    sizes = num_bytes + 72, num_bytes, num_bytes // 2
    return riff + struct.pack("<4sIQQQI", b"ds64", 28, *sizes, 0) + open_ended


def encode_whole(
    samples: Iterable[bytes], num_bytes: int, codec: Codec, tags: Tags = _NO_TAGS
) -> Iterator[bytes]:
    """With the exact length in its header, for which an encoder must go back to the start."""
    if codec == WAV and num_bytes <= _MAX_HELD_BYTES:
        yield _wav_file(b"".join(samples))
        return
    if codec in (WAV, PCM):  # soundfile cannot send a file before it has written all of it
        if codec == WAV:
            yield wav_header(num_bytes)
        yield from samples
        return
    with tempfile.TemporaryFile() as file:
        encoder = _Encoder(file, codec, tags)
        for block in samples:
            encoder.write(block)
        encoder.close()
        file.seek(0)
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def _wav_file(samples: bytes) -> bytes:
    import soundfile

    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", SAMPLE_RATE, 1, "PCM_16", format="WAV") as sound:
        sound.buffer_write(samples, "int16")
    return file.getvalue()


class LiveEncoder:
    """Gives bytes as soon as it has them, so its header cannot hold the length."""

    def __init__(self, codec: Codec, tags: Tags = _NO_TAGS) -> None:
        self._pipe = _Pipe(wav_header(None) if codec == WAV else b"")
        self._encoder = None if codec in (WAV, PCM) else _Encoder(self._pipe, codec, tags)

    def push(self, samples: bytes) -> bytes:
        (self._encoder or self._pipe).write(samples)
        return self._pipe.take()

    def finish(self) -> bytes:
        if self._encoder:
            self._encoder.close()
        return self._pipe.take()


def _chapter(number: int, chapter: Chapter) -> Any:
    start, end = round(chapter.start * 1000), round(chapter.end * 1000)
    times = {"start": start, "end": end, "time_base": _MILLISECOND}
    return {"id": number, "metadata": {"title": chapter.title}, **times}


class _Pipe:
    def __init__(self, first: bytes) -> None:
        self._held = [first]

    def write(self, data: bytes) -> int:
        self._held.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        held, self._held = self._held, []
        return b"".join(held)


class _Encoder:
    def __init__(self, file: IO[bytes] | _Pipe, codec: Codec, tags: Tags) -> None:
        import av

        # Without it, Ogg draws a random serial number, and the same speech gives other bytes.
        options = {"fflags": "+bitexact"}
        if codec.container == "mp4":
            options["brand"] = "M4B "
            if len(tags.chapters) > 255:  # the second list of them, Nero's, would stop there
                options["movflags"] = "+disable_chpl"
            tags = tags._replace(texts=tags.texts | {"media_type": "2"})  # an audiobook
        elif codec.container == "mp3" and any(tags):
            options["id3v2_version"] = "3"  # which more players read than 4
        self._container = av.open(file, "w", codec.container, container_options=options)
        self._stream: Any = self._container.add_stream(
            codec.name, SAMPLE_RATE, dict(codec.options), layout="mono", bit_rate=codec.bit_rate
        )
        self._num_samples = 0
        self._container.metadata.update(tags.texts)
        if codec.container in _WITH_CHAPTERS:
            self._container.set_chapters([_chapter(*each) for each in enumerate(tags.chapters)])
        if tags.cover and codec.container in _WITH_COVER:
            self._attach(tags.cover)

    def _attach(self, cover: Cover) -> None:
        import av

        is_png = cover.media_type == "image/png"
        stream: Any = self._container.add_mux_stream(
            "png" if is_png else "mjpeg", width=cover.width, height=cover.height
        )
        stream.disposition = av.stream.Disposition.attached_pic
        stream.metadata["comment"] = "Cover (front)"
        packet = av.Packet(b64decode(cover.data))
        packet.stream, packet.pts, packet.dts, packet.time_base = stream, 0, 0, _MILLISECOND
        self._container.mux(packet)

    def write(self, samples: bytes) -> None:
        from av import AudioFrame

        for start in range(0, len(samples), BYTES_PER_SECOND):
            block = samples[start : start + BYTES_PER_SECOND]
            frame = AudioFrame("s16", "mono", len(block) // 2)
            frame.planes[0].update(block)
            frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
            frame.pts = self._num_samples
            self._num_samples += frame.samples
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()
