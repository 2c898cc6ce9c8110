"""Where one file ends inside another, and whether what follows it is a file too."""

import re
from collections.abc import Iterator
from itertools import islice

import av

from speechmill.errors import JobError
from speechmill_worker.audio.decode import flac, matroska, mp4, ogg
from speechmill_worker.audio.decode.container import format_name, open_part
from speechmill_worker.audio.decode.elementary import BARE_FORMATS
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.sizes import ASF, MATROSKA, promised_bytes
from speechmill_worker.audio.decode.tags import untagged

_BEGINNING = re.compile(
    rb"RIFF....(WAVE|AVI )|RF64|riff|FORM....AIF|FLV\x01|\.snd|caff|NIST_1A|OggS\0\x02|fLaC|"
    rb"....ftyp|TTA1|wvpk|#!AMR|" + b"|".join(map(re.escape, (ASF, MATROSKA))),
    re.DOTALL,
)
_FRAME = re.compile(rb"\xff[\xe0-\xff]|\x0b\x77|G")  # MPEG audio or ADTS, AC-3, MPEG-TS
_TS_PACKETS = re.compile(rb"(?:G.{187}){6}|(?:G.{191}){6}|(?:G.{203}){6}", re.DOTALL)
_CHUNK = re.compile(rb"[\w ]{4}")
_UNWRAPPED_FORMATS = (*BARE_FORMATS, "tta", "wv")  # only tags follow their last packet
_MAX_SWALLOWED_BYTES = 8192  # a bare stream's last packets may take in what follows them
_MAX_SEARCH_BYTES = 1 << 16
_MIN_FILE_BYTES = 64
_MAX_TRIES = 4
_MAX_CHUNKS = 4096
_PROOF_PACKETS = 8


def joined_parts(rest: Part) -> Iterator[Part]:
    """The joins that FFmpeg must not read across. The others show once a part has been read."""
    while rest.size:
        part, head = rest, rest.read(0, 8)
        if head.startswith(b"OggS"):
            part = rest.cut(0, ogg.next_link(rest))
            part = part.cut(0, _file_at(part, ogg.end(part)))
        elif head == flac.BEGINNING:
            part = rest.cut(0, rest.find(flac.BEGINNING, 1))
        elif head.endswith(b"ftyp"):
            part = mp4.first_file(rest)
        elif (size := promised_bytes(rest)) and (start := _file_at(rest, size)):
            part = rest.cut(0, start)
        yield part
        rest = rest.cut(part.size)


def own_bytes(part: Part, name: str, last_packet: range) -> int:
    """How far the part is in its format, given where the last good packet lies."""
    decoded_bytes = last_packet.stop
    if size := promised_bytes(part):
        return _after_chunks(part, max(size, decoded_bytes))
    if name == "flac" and last_packet:
        return flac.frame_end(part, last_packet)
    if name == "ogg":
        return ogg.end(part)
    if name == "mov":
        return max(mp4.end(part), decoded_bytes)
    if name == "matroska":
        return matroska.end(part, decoded_bytes)
    if name == "mpegts":
        return _after_ts_packets(part)
    return decoded_bytes if name in _UNWRAPPED_FORMATS and decoded_bytes else part.size


def leftovers(part: Part, name: str, end: int) -> Iterator[range]:
    """What follows the part's own bytes, without tags."""
    slack = _MAX_SWALLOWED_BYTES if name in BARE_FORMATS else 0
    return (span for span in untagged(part, max(1, end - slack)) if span.stop > end)


def next_file(part: Part, name: str, end: int) -> int | None:
    spans = (span for span in leftovers(part, name, end) if len(span) >= _MIN_FILE_BYTES)
    for span in islice(spans, _MAX_TRIES):
        starts = [max(end, span.start)]
        if found := _BEGINNING.search(part.read(span.start, min(len(span), _MAX_SEARCH_BYTES))):
            starts.append(span.start + found.start())
        for start in sorted(starts):
            if _has_sound(part.cut(start)):
                return start
    return None


def _file_at(part: Part, offset: int) -> int | None:
    """No searching here: these may be the samples of a WAV whose header promises too little."""
    if _BEGINNING.match(part.read(offset, 12)):
        return offset
    if (span := next(filter(None, untagged(part, offset)), None)) is None:
        return None
    head = part.read(span.start, 12)
    is_file = _BEGINNING.match(head) or (_FRAME.match(head) and _has_sound(part.cut(span.start)))
    return span.start if is_file else None


def _has_sound(part: Part) -> bool:
    """Without a header, only a run of like frames tells a stream from noise."""
    try:
        with open_part(part) as container:
            if _BEGINNING.match(part.read(0, 12)):
                return True
            if format_name(container) not in (*BARE_FORMATS, "mpegts"):
                return False
            stream = container.streams.audio[0]
            packets = container.demux(stream) if stream.codec_context else iter(())
            # The first may be a scrap of the file before.
            frames = [f for p in islice(packets, 1, 1 + _PROOF_PACKETS) for f in p.decode()]
    except (JobError, av.FFmpegError, IndexError):
        return False
    kinds = {(frame.sample_rate, frame.layout.name) for frame in frames}
    return len(frames) >= _PROOF_PACKETS - 1 and len(kinds) == 1


def _after_ts_packets(part: Part) -> int:
    start, end = part.search_back(_TS_PACKETS, part.size)
    packet_bytes = (end - start) // 6
    while end and part.read(end, 1) == b"G":
        end += packet_bytes
    return end or part.size


def _after_chunks(part: Part, offset: int) -> int:
    """Programs add chunks without correcting the size in the header, and a long AVI has several."""
    for _ in range(_MAX_CHUNKS):
        head = part.read(offset, 8)
        size = int.from_bytes(head[4:], "big" if part.read(0, 4) == b"FORM" else "little")
        if not _CHUNK.match(head) or offset + 8 + size > part.size:
            break
        offset += 8 + size + size % 2
    return offset
