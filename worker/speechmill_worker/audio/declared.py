"""The length that a file's header really promises, as opposed to FFmpeg's guess or correction."""

from av.container import InputContainer

from speechmill_worker.audio import ogg, wav
from speechmill_worker.audio.container import BROADCAST_FORMATS, format_name, stated_seconds
from speechmill_worker.audio.elementary import BARE_FORMATS, id3_bytes
from speechmill_worker.audio.part import Part
from speechmill_worker.audio.sizes import promised_bytes

_COUNTED_FORMATS = {"aiff", "ape", "flac", "matroska", "mov", "mxf", "tta", "wv"}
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
    if name == "matroska" and len(container.streams) > 1:  # the length may be the picture's
        return _tagged_seconds(container.streams.audio[track].metadata.get("DURATION", ""))
    return seconds if name in _COUNTED_FORMATS else None


def seconds_by_size(part: Part, decoded_seconds: float) -> float | None:
    """The length of a cut file whose header gives its size alone."""
    size = promised_bytes(part) or 0
    return decoded_seconds * size / part.size if size > part.size else None


def breaks_off(part: Part, name: str) -> bool:
    """Whether a file that promises nothing is plainly unfinished."""
    if name == "ogg":
        return ogg.is_cut(part)
    if name not in (*BARE_FORMATS, *BROADCAST_FORMATS, "flv"):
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
    first_frame = part.read(id3_bytes(part.read(0, 10)), 64)
    return any(mark in first_frame for mark in (b"Xing", b"Info", b"VBRI"))
