"""Which of a file's sound tracks to try first, and which are really the channels of one sound."""

import av
from av.container import InputContainer
from av.stream import Disposition

from speechmill_worker.audio.decode.container import format_name

_ASIDES = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_MAX_TRACKS = 64


def ranked(container: InputContainer) -> list[tuple[int, ...]]:
    """Groups of tracks that have a decoder, by their number among the sound tracks, best first."""
    streams = container.streams.audio[:_MAX_TRACKS]

    def rank(number: int) -> tuple[bool, bool]:
        disposition = streams[number].disposition
        return bool(disposition & _ASIDES), not disposition & Disposition.default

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
