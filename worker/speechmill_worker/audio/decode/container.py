"""Open media by its content, tell it from other files, and rank its sound tracks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from speechmill.decoding import readable
from speechmill.errors import ErrorCode, JobError
from speechmill_worker.audio.decode.headers import promised_bytes, wav_channels, wav_holds_more
from speechmill_worker.audio.decode.part import Part, Reader
from speechmill_worker.audio.samples import check_channels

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
_MAX_PASSED_PACKETS, _MAX_GAP_SECONDS = 5000, 10  # after a seek
_MAX_TRACKS = 64
_COMMENTARY = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions


@contextmanager
def open_container(file: BinaryIO) -> Iterator[InputContainer]:
    with open_part(Part.whole(file)) as container:
        yield container


def open_part(part: Part, reader: Reader | None = None) -> InputContainer:
    if part.size == 0:
        raise JobError(ErrorCode.EMPTY_FILE, "the file is empty (0 bytes)")
    check_channels(wav_channels(part))  # past some number, FFmpeg only says that it cannot read it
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
        message = (
            f"not audio or video in a known format; it begins with {readable(part.read(0, 16))}"
        )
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


def check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        limit = f"{max_seconds / 3600:g} hours (SPEECHMILL_MAX_AUDIO_HOURS)"
        raise JobError(ErrorCode.TOO_LONG, f"the audio is longer than {limit}")


def check_stated_length(part: Part, max_seconds: float) -> None:
    """A header may be wrong, so there must also be sound at some times all the way to the limit."""
    with open_part(part) as container, suppress(av.FFmpegError, IndexError):
        stream, stated = container.streams.audio[0], stated_seconds(container) or 0
        if stated <= max_seconds + _MAX_GAP_SECONDS or not (base := stream.time_base):
            return
        for share in (0.25, 0.5, 0.75, 1):
            wanted = (stream.start_time or 0) + math.ceil(share * max_seconds / base)
            container.seek(wanted, stream=stream)
            packets = islice(container.demux(stream), _MAX_PASSED_PACKETS)
            spans = ((p.pts, p.pts + (p.duration or 0)) for p in packets if p.pts is not None)
            start = next((start for start, end in spans if end > wanted), math.inf)
            if (start - wanted) * float(base) > _MAX_GAP_SECONDS:
                return
        check_length(stated, max_seconds)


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
