"""Open media by its content, tell it from other files, and rank its sound tracks."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from speechmill.errors import ErrorCode, JobError
from speechmill_worker.audio.decode.headers import promised_bytes, wav_holds_more
from speechmill_worker.audio.decode.part import Part, Reader

# Self-contained formats only: a playlist would make FFmpeg open other files and URLs.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dtshd,dv,eac3,flac,flv,gxf,ircam,loas,"
    "matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,rm,shn,tak,truehd,tta,"
    "voc,w64,wav,wtv,wv,xwma"
)
# These have no list of tracks, so FFmpeg knows only those that it meets in the first seconds.
BROADCAST_FORMATS = ("mpegts", "mpeg")
# These are frames and nothing else. They carry no times, so only bytes measure a loss.
BARE_FORMATS = ("aac", "ac3", "dts", "eac3", "loas", "mp3")
_LONG_PROBE = {"analyzeduration": str(600 * av.time_base), "probesize": str(32 << 20)}
_MAX_TRIED_PACKETS = 4
_MAX_TRACKS = 64
_COMMENTARY = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions


@contextmanager
def open_container(file: BinaryIO) -> Iterator[InputContainer]:
    with open_part(Part.whole(file)) as container:
        yield container


def open_part(part: Part, reader: Reader | None = None) -> InputContainer:
    if part.size == 0:
        raise JobError(ErrorCode.EMPTY_FILE, "the file is empty (0 bytes)")
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
    if wav_holds_more(part):
        options["ignore_length"] = "1"
    if part.read(8, 4) == b"AVI " and promised_bytes(part) == part.size:
        options["fflags"] = "+sortdts"  # read by the index: an AVI's packets carry no times
    reader = reader or Reader(part)
    container = _open(part, reader, options)
    is_known = any(s.codec_context and s.codec_context.sample_rate for s in container.streams.audio)
    if not is_known and format_name(container) in (*BROADCAST_FORMATS, "flv"):
        container.close()
        container = _open(part, reader, options | _LONG_PROBE)
    if not container.streams.audio:
        container.close()
        raise JobError(ErrorCode.NO_AUDIO_STREAM, "the file has no sound track")
    return container


def _open(part: Part, reader: Reader, options: dict[str, str]) -> InputContainer:
    reader.seek(0, 0)
    try:
        return av.open(reader, "r", container_options=options, metadata_errors="ignore")
    except av.FFmpegError as error:
        message = f"not audio or video in a known format; it begins with {part.read(0, 16)!r}"
        raise JobError(ErrorCode.NOT_AUDIO, message) from error


def format_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def holds_audio(path: Path) -> bool:
    """Raises OSError."""
    try:
        with path.open("rb") as file, open_container(file) as container:
            streams = [stream for stream in container.streams.audio if stream.codec_context]
            packets = container.demux(streams) if streams else iter(())
            return any(map(_decodes, islice(packets, _MAX_TRIED_PACKETS)))
    except (JobError, av.FFmpegError, IndexError):
        return False


def _decodes(packet: "av.Packet[Any]") -> bool:
    try:
        return bool(packet.decode())
    except av.FFmpegError:  # a stream that was cut out of a longer one starts badly
        return False


def stated_seconds(container: InputContainer, track: int = 0) -> float | None:
    """The length that the file states, or that FFmpeg guesses from its bit rate."""
    stream = container.streams.audio[track]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def ranked_tracks(container: InputContainer) -> list[tuple[int, ...]]:
    """Groups of tracks that have a decoder, by their number among the sound tracks, best first."""
    streams = container.streams.audio[:_MAX_TRACKS]

    def rank(number: int) -> tuple[bool, bool]:
        disposition = streams[number].disposition
        return bool(disposition & _COMMENTARY), not disposition & Disposition.default

    groups: dict[str | int, list[int]] = {}
    for number in sorted(range(len(streams)), key=rank):
        stream = streams[number]
        if stream.codec_context is not None:
            key = (stream.language or "und") if _is_channel(container, stream) else number
            groups.setdefault(key, []).append(number)
    return [tuple(sorted(group)) for group in groups.values()]


def _is_channel(container: InputContainer, stream: av.AudioStream) -> bool:
    """Cameras and editing systems write each channel as an uncompressed track of its own."""
    name, codec = format_name(container), stream.codec_context
    if name in ("gxf", "mxf"):
        return True
    return (
        name in ("avi", "matroska", "mov") and codec.name.startswith("pcm_") and codec.channels == 1
    )
