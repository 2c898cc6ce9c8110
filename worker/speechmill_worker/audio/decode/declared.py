"""The length that a file's header really promises, as opposed to FFmpeg's guess or correction."""

import re

import av
from av.container import InputContainer

from speechmill_worker.audio.decode import ogg, wav
from speechmill_worker.audio.decode.container import BROADCAST_FORMATS, format_name, stated_seconds
from speechmill_worker.audio.decode.elementary import BARE_FORMATS
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.sizes import promised_bytes
from speechmill_worker.audio.decode.tags import id3_bytes

_COUNTED_FORMATS = {"aiff", "ape", "flac", "mov", "mxf", "tta", "wv"}
_MAX_PADDING_BYTES = 1 << 16


def declared_seconds(container: InputContainer, part: Part, track: int) -> float | None:
    name = format_name(container)
    seconds = stated_seconds(container, track)
    if seconds is None:
        return None
    if name == "wav":
        return seconds * wav.promised_share(part)  # FFmpeg reports what is there
    if name == "mp3":
        return seconds if _has_frame_count(part) else None
    if name == "matroska":
        if len(container.streams) > 1:  # the length may be the picture's
            seconds = _tagged_seconds(container.streams.audio[track].metadata.get("DURATION", ""))
        # Most writers give the time of the end, and the clock need not start at 0.
        start = max(0, container.start_time or 0) / av.time_base
        return seconds - start if seconds and seconds > start else None
    return seconds if name in _COUNTED_FORMATS else None


def seconds_by_size(part: Part, decoded_seconds: float) -> float | None:
    """The length of a cut file whose header gives its size alone."""
    size = promised_bytes(part) or 0
    return decoded_seconds * size / part.size if size > part.size else None


def breaks_off(part: Part, name: str) -> bool:
    """Whether a file that promises nothing is plainly unfinished."""
    if name == "ogg":
        return ogg.is_cut(part)
    if name not in (*BARE_FORMATS, *BROADCAST_FORMATS, "flv", "matroska"):
        return False
    if name == "matroska" and promised_bytes(part):
        return False
    # A download reserves the whole size first.
    tail = part.read(part.size - _MAX_PADDING_BYTES, _MAX_PADDING_BYTES)
    return tail.count(0) == _MAX_PADDING_BYTES


def _tagged_seconds(clock: str) -> float | None:
    try:
        hours, minutes, seconds = map(float, clock.split(":"))
    except ValueError:
        return None
    return hours * 3600 + minutes * 60 + seconds


def _has_frame_count(part: Part) -> bool:
    """FFmpeg drops the count for a guess when the file is a sixteenth larger than it says."""
    start = id3_bytes(part.read(0, 10))
    frame = part.read(start, 80)
    if not (found := re.search(rb"Xing|Info|VBRI", frame[:64])):
        return False
    fields = frame[found.end() :].ljust(12, b"\0")
    if found[0] == b"VBRI":
        return True
    has_count, has_size = fields[3] & 1, fields[3] & 2
    size = int.from_bytes(fields[8:12], "big") if has_size else 0
    return bool(has_count) and (not size or part.size - start <= size + size // 16)
