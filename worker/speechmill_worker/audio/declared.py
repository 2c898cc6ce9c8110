"""The length that a file's header really promises, as opposed to FFmpeg's guess or correction."""

import os
from typing import BinaryIO

from av.container import InputContainer

from speechmill_worker.audio import wav
from speechmill_worker.audio.container import stated_seconds

_COUNTED_FORMATS = {"aiff", "ape", "flac", "matroska", "mov", "tta", "wv"}


def declared_seconds(container: InputContainer, file: BinaryIO) -> float | None:
    name = container.format.name.partition(",")[0]
    seconds = stated_seconds(container)
    if seconds is None:
        return None
    if name == "wav":
        return seconds * wav.promised_share(file.fileno())  # FFmpeg reports what is there
    if name == "mp3":
        return seconds if _has_frame_count(file.fileno()) else None
    if name == "matroska" and len(container.streams) > 1:  # the length may be the picture's
        return _tagged_seconds(container.streams.audio[0].metadata.get("DURATION", ""))
    return seconds if name in _COUNTED_FORMATS else None


def _tagged_seconds(clock: str) -> float | None:
    try:
        hours, minutes, seconds = map(float, clock.split(":"))
    except ValueError:
        return None
    return hours * 3600 + minutes * 60 + seconds


def _has_frame_count(descriptor: int) -> bool:
    tag = os.pread(descriptor, 10, 0)
    start = 0
    if tag.startswith(b"ID3"):
        start = 10 + sum(
            byte << shift for byte, shift in zip(tag[6:], (21, 14, 7, 0), strict=False)
        )
    first_frame = os.pread(descriptor, 64, start)
    return any(mark in first_frame for mark in (b"Xing", b"Info", b"VBRI"))
