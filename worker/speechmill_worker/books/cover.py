"""A book's cover, as a picture that players show."""

import io
from fractions import Fraction

import av

from speechmill.transcript.speech import Cover

MAX_COVER_BYTES = 30 << 20
_MAX_PIXELS = 50_000_000
_MAX_KEPT_BYTES = 1 << 20  # each chapter's file and the JSON have a copy
_MAX_SIDE = 1400
_DEMUXERS = {b"\xff\xd8": "jpeg_pipe", b"\x89P": "png_pipe", b"GI": "gif", b"RI": "webp_pipe"}
_KEPT = {"jpeg_pipe": "image/jpeg", "png_pipe": "image/png"}


def cover_of(data: bytes) -> Cover | None:
    """None if it is no JPEG, PNG, GIF or WebP. A large one is scaled down."""
    if not (demuxer := _DEMUXERS.get(data[:2])):
        return None
    try:
        with av.open(io.BytesIO(data), "r", demuxer, {"max_pixels": str(_MAX_PIXELS)}) as file:
            file.streams.video[0].codec_context.options = {"max_pixels": str(_MAX_PIXELS)}
            frame = next(file.decode(video=0))
        if demuxer in _KEPT and len(data) <= _MAX_KEPT_BYTES:
            return Cover.of(data, _KEPT[demuxer], frame.width, frame.height)
        scale = min(1, _MAX_SIDE / max(frame.width, frame.height))
        encoder = av.CodecContext.create("mjpeg", "w")
        encoder.width, encoder.height = (
            max(2, round(n * scale)) for n in (frame.width, frame.height)
        )
        encoder.pix_fmt, encoder.time_base = "yuvj420p", Fraction(1)
        encoder.options = {"qmin": "3", "qmax": "3"}
        packets = encoder.encode(frame.reformat(encoder.width, encoder.height, encoder.pix_fmt))
        jpeg = b"".join(map(bytes, [*packets, *encoder.encode(None)]))
    except (av.FFmpegError, IndexError, StopIteration, ValueError):
        return None
    return Cover.of(jpeg, "image/jpeg", encoder.width, encoder.height)
