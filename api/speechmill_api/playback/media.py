"""Whether a browser can be given a file as it is, and decoding from a moment in the middle."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile
from types import SimpleNamespace
from typing import BinaryIO

import av
from av.container import InputContainer

from speechmill.errors import ErrorCode, JobError
from speechmill_api.playback.sound import RATE, SAMPLE_BYTES, Decoding, as_pcm

# Self-contained formats in which FFmpeg finds a moment exactly.
_OPTIONS = {
    "format_whitelist": "aac,aiff,asf,caf,flac,matroska,mov,mp3,ogg,w64,wav",
    "protocol_whitelist": "none",
}
_COUNTED = ("aac", "mp3")  # times come from counting frames, and the stated length may be a guess
# A seek goes by the stated bytes a second, which for a compressed codec is often far off.
_BY_BYTE_RATE = ("aiff", "caf", "w64", "wav")
_PLAYABLE = {
    ("flac", "flac"): "audio/flac",
    ("mov", "aac"): "audio/mp4",
    ("mp3", "mp3"): "audio/mpeg",
    ("ogg", "opus"): "audio/ogg",
    ("ogg", "vorbis"): "audio/ogg",
    ("wav", "pcm_s16le"): "audio/wav",
    ("wav", "pcm_s24le"): "audio/wav",
}
_SLACK_SECONDS = 0.25
_LEAD_SECONDS = 1  # a codec needs the frames before the first one that is wanted
_NEAR_BYTES = 30 * RATE * SAMPLE_BYTES  # decoding this much is no slower than a seek


@contextmanager
def open_seekable(file: BinaryIO, seconds: float) -> Iterator[InputContainer | None]:
    """None unless the file's own times are those of a transcript of this length."""
    file.seek(0)
    container = None
    if file.read(4) != b"RIFX":  # FFmpeg gets its byte order wrong
        file.seek(0)
        nameless = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
        try:
            container = av.open(nameless, "r", container_options=_OPTIONS, metadata_errors="ignore")
        except (av.FFmpegError, OSError):
            container = None
    if container is None:
        yield None
        return
    with container:
        yield container if _keeps_time(container, seconds) else None


def _keeps_time(container: InputContainer, seconds: float) -> bool:
    if len(container.streams.audio) != 1:  # only the transcriber's decoder knows which it took
        return False
    codec = container.streams.audio[0].codec_context
    if codec is None or codec.name.startswith("amr"):  # its pauses have no frames
        return False
    if _format(container) in _BY_BYTE_RATE and not codec.name.startswith("pcm_"):
        return False
    return _format(container) in _COUNTED or _lasts(container, seconds)


def playable_type(container: InputContainer, file: BinaryIO, seconds: float) -> str | None:
    codec = container.streams.audio[0].codec_context
    has_film = any(not s.disposition & s.disposition.attached_pic for s in container.streams.video)
    starts_late = abs(container.start_time or 0) / av.time_base > _SLACK_SECONDS
    if has_film or starts_late or codec.channels > 2 or not _lasts(container, seconds):
        return None
    if _format(container) == "mp3" and _has_varying_rate(file):
        return None
    return _PLAYABLE.get((_format(container), codec.codec.canonical_name))


def _format(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def _lasts(container: InputContainer, seconds: float) -> bool:
    stream = container.streams.audio[0]
    stated = (container.duration or 0) / av.time_base
    if stream.duration and stream.time_base:
        end = ((stream.start_time or 0) + stream.duration) * stream.time_base
        stated = float(end) - (container.start_time or 0) / av.time_base
    return abs(stated - seconds) <= _SLACK_SECONDS


def _has_varying_rate(file: BinaryIO) -> bool:
    """Browsers seek in such an MP3 by a table of 100 entries, and land seconds away."""
    file.seek(0)
    tag, start = file.read(10), 0
    if tag.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    file.seek(start)
    head = file.read(4096)
    return b"Xing" in head or b"VBRI" in head


class Seeker:
    """Samples from anywhere in a file. Reading on from the last place needs no seek."""

    def __init__(self, container: InputContainer, decoding: Decoding) -> None:
        self._container = container
        self._decoding = decoding
        self._blocks: Iterator[bytes] | None = None
        self._held = b""
        self._held_at = 0

    def read(self, offset: int, size: int) -> bytes:
        try:
            if self._blocks is None or not 0 <= offset - self._held_at < _NEAR_BYTES:
                self._blocks = self._seek(offset / SAMPLE_BYTES / RATE - _LEAD_SECONDS)
            if offset < self._held_at:  # the sound starts after the picture
                return bytes(min(size, self._held_at - offset))
            while offset >= self._held_at + len(self._held):
                if (block := next(self._blocks, None)) is None:
                    return b""
                self._held_at, self._held = self._held_at + len(self._held), block
        except av.FFmpegError as error:
            raise JobError(ErrorCode.READ_FAILED, f"cannot be decoded: {error.strerror}") from error
        return self._held[offset - self._held_at :][:size]

    def _seek(self, seconds: float) -> Iterator[bytes]:
        stream = self._container.streams.audio[0]
        assert stream.time_base
        origin = (self._container.start_time or 0) / av.time_base
        target = round((origin + seconds) / stream.time_base) if seconds > 0 else 0
        self._container.seek(target, stream=stream)
        frames = self._frames(stream, target if seconds > 0 else None)
        first = next((frame for frame in frames if frame.time is not None), None)
        begins = seconds if first is None or first.time is None else first.time - origin
        self._held_at, self._held = round(begins * RATE) * SAMPLE_BYTES, b""
        return map(as_pcm, self._decoding.mono(chain([first] if first else [], frames)))

    def _frames(self, stream: av.AudioStream, since: int | None) -> Iterator[av.AudioFrame]:
        def is_early(packet: "av.Packet[av.AudioStream]") -> bool:
            if since is None or packet.pts is None:
                return False
            return packet.pts + (packet.duration or 0) < since

        # FFmpeg thins out its index of a long file, so a seek may land hours early.
        for packet in dropwhile(is_early, self._container.demux(stream)):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:  # a tag at the end, or a frame that leans on one before the seek
                continue
