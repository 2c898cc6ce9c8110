"""Open media by its content, and tell media from other files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from speechmill.errors import ErrorCode, JobError
from speechmill_worker.audio import wav

# Self-contained formats only: a playlist would make FFmpeg open other files and URLs.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,ircam,loas,matroska,mlp,mov,"
    "mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,rm,shn,tak,truehd,tta,voc,w64,wav,wtv,wv,"
    "xwma"
)


class _Nameless:
    """A file without its name, which FFmpeg would take as a hint."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, OverflowError):  # a damaged offset; FFmpeg copes with a refusal
            return -1


@contextmanager
def open_container(file: BinaryIO) -> Iterator[InputContainer]:
    if file.seek(0, os.SEEK_END) == 0:
        raise JobError(ErrorCode.EMPTY_FILE, "the file is empty (0 bytes)")
    file.seek(0)
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
    if wav.holds_more(file.fileno()):
        options["ignore_length"] = "1"
    try:
        container = av.open(
            _Nameless(file), "r", container_options=options, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        file.seek(0)
        message = f"not audio or video in a known format; it begins with {file.read(16)!r}"
        raise JobError(ErrorCode.NOT_AUDIO, message) from error
    with container:
        if not container.streams.audio:
            raise JobError(ErrorCode.NO_AUDIO_STREAM, "the file has no sound track")
        yield container


def holds_audio(path: Path) -> bool:
    """Raises OSError."""
    try:
        with path.open("rb") as file, open_container(file) as container:
            return next(container.decode(audio=0), None) is not None
    except (JobError, av.FFmpegError):
        return False


def stated_seconds(container: InputContainer) -> float | None:
    """The length that the file states, or that FFmpeg guesses from its bit rate."""
    stream = container.streams.audio[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None
