"""One track's packets as frames, with a mark wherever some could not be read or decoded."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import av
from av.container import InputContainer
from av.error import PatchWelcomeError
from av.stream import Discard

from speechmill_worker.audio.decode.container import (
    BARE_FORMATS,
    BROADCAST_FORMATS,
    format_name,
    open_part,
)
from speechmill_worker.audio.decode.part import Part, Reader
from speechmill_worker.audio.decode.tags import id3_bytes, tag_bytes


class Hole(Enum):
    PAUSE = auto()  # silence that belongs to the recording
    DAMAGE = auto()
    SEAM = auto()  # what follows is from another programme, whose clock may be its own


# When it starts, if the file says; its length in seconds; and what is there.
Piece = tuple[float | None, float, av.AudioFrame | Hole]

if TYPE_CHECKING:
    _Packet = av.Packet[Any]
else:
    _Packet = av.Packet

MIN_MISSING_SECONDS = 0.5  # less is a codec's padding
_UNTIMED_FORMATS = ("aiff", "au", "caf", "w64", "wav")  # FFmpeg's times come from a byte rate
_CHECKSUMMED_CODECS = ("ac3", "eac3", "flac", "tta", "wavpack")
_MAX_MPEG_FRAME_BYTES = 1729
_MAX_PACKET_BYTES = 1 << 20
_PROOF_PACKETS = 3  # noise can pass for a frame, but not for this many in a row
_MAX_STALLS = 64  # errors in a row that bring the reader no further
_MIN_COMPANION_TURNS = 3
_REMEMBERED_PACKETS = 1500
_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9].{5}", re.DOTALL)
_MAX_ADTS_BYTES = 1 << 13
_READ_BYTES = 1 << 16


class Track:
    """One sound track of an open container. Offsets count from the start of the part."""

    def __init__(self, part: Part, reader: Reader, container: InputContainer, number: int) -> None:
        self.part, self.container, self.number = part, container, number
        self.last_offset = 0  # of the last packet that was decoded and had one
        self.start = self.end = 0  # of all the packets decoded so far
        self._reader = reader
        self._stream = container.streams.audio[number]
        self._codec = _codec(self._stream, part)
        is_broadcast = format_name(container) in BROADCAST_FORMATS
        self._watched = list(container.streams.audio) if is_broadcast else [self._stream]
        self._turns: Counter[int] = Counter()  # by id, how often another track came in between
        for stream in container.streams:
            if stream not in self._watched:
                stream.discard = Discard.all

    @property
    def companions(self) -> set[int]:
        """The ids of the tracks that have run beside this one, as opposed to in its place."""
        return {other for other, count in self._turns.items() if count >= _MIN_COMPANION_TURNS}

    def pieces(self) -> Iterator[Piece]:
        if self._codec is None:
            return iter(())
        name = format_name(self.container)
        if name in BARE_FORMATS or (name == "wav" and self._codec.name.startswith("mp")):
            placed = ((p.pos or 0, p) for p in self._packets() if p is not None)
            return self._by_bytes(
                self._codec, _adts_packets(self._reader) if name == "aac" else placed
            )
        return self._by_time(self._codec, is_timed=name not in _UNTIMED_FORMATS)

    def _packets(self) -> Iterator[_Packet | None]:
        """None stands for bytes that could not be read. Asked again, FFmpeg looks further on."""
        stalls, furthest = 0, 0
        while stalls < _MAX_STALLS:
            try:
                packets = self.container.demux(self._watched)
                yield from packets if len(self._watched) == 1 else self._own(packets)
                return
            except IndexError:  # PyAV, at the end of a file in which new streams turned up
                return
            except av.FFmpegError:
                stalls = 0 if self._reader.tell() > furthest else stalls + 1
                furthest = max(furthest, self._reader.tell())
                yield None

    def _own(self, packets: Iterator[_Packet]) -> Iterator[_Packet]:
        others: set[int] = set()
        for packet in packets:
            if packet.stream.index != self._stream.index:
                others.add(packet.stream.id)
                continue
            self._turns.update(others if packet.size else ())
            others.clear()
            yield packet

    def _by_time(self, codec: av.AudioCodecContext, *, is_timed: bool) -> Iterator[Piece]:
        bad_seconds: float | None = None  # since the last good frame
        has_begun = is_unreadable = False
        packets = self._packets()
        for packet in _without_repeats(packets) if is_timed else packets:
            if packet is None:
                bad_seconds, is_unreadable = bad_seconds or 0, True
                continue
            try:
                frames = codec.decode(packet)
            except av.FFmpegError as error:
                seconds = float((packet.duration or 0) * (packet.time_base or 0))
                if _is_comfort_noise(codec, packet.size, error):
                    yield None, seconds, Hole.PAUSE
                else:
                    bad_seconds = (bad_seconds or 0) + seconds
                continue
            for frame in frames:
                time = frame.time if is_timed else None
                self.last_offset = packet.pos or self.last_offset
                if packet.pos is not None:
                    self._note_decoded(packet.pos, packet.pos + packet.size)
                # A stream that was cut out of a longer one starts with a bad packet or two.
                if bad_seconds is not None and (has_begun or bad_seconds > MIN_MISSING_SECONDS):
                    yield None, bad_seconds if time is None else 0, Hole.DAMAGE
                bad_seconds, has_begun, is_unreadable = None, True, False
                yield time, frame.samples / frame.sample_rate, frame
        # Whole files end in a bad packet or two: a tag, or the padding of a block.
        if (
            has_begun
            and bad_seconds is not None
            and (is_unreadable or bad_seconds > MIN_MISSING_SECONDS)
        ):
            yield None, bad_seconds, Hole.DAMAGE

    def _by_bytes(
        self, codec: av.AudioCodecContext, packets: Iterator[tuple[int, _Packet]]
    ) -> Iterator[Piece]:
        """What cannot be decoded is taken to have had the bit rate of what came before it."""
        max_bytes = _MAX_MPEG_FRAME_BYTES if codec.name.startswith("mp") else _MAX_PACKET_BYTES
        good_bytes, good_seconds = 0, 0.0
        bad_bytes = tagged_bytes = num_unproven = unproven_bytes = 0
        unproven: list[av.AudioFrame] = []
        for offset, packet in packets:
            size = packet.size
            try:
                # FFmpeg hands over a frame with all that follows it, up to the next frame.
                frames = codec.decode(packet)
                is_bad = size > max_bytes
            except av.FFmpegError:
                frames, is_bad = [], True
            if is_bad:
                bad_bytes += size + unproven_bytes
                if tagged_bytes <= bad_bytes:  # or this is a picture inside a tag
                    tagged_bytes += tag_bytes(bytes(memoryview(packet)[:_MAX_PACKET_BYTES]))
                unproven, num_unproven, unproven_bytes = [], 0, 0
                continue
            if bad_bytes:
                unproven += frames
                num_unproven, unproven_bytes = num_unproven + 1, unproven_bytes + size
                if num_unproven < _PROOF_PACKETS or not unproven:
                    continue
                frames, size = unproven, unproven_bytes
                if good_bytes:  # a loss at the very start is judged with the tags in view
                    lost_bytes = max(0, bad_bytes - tagged_bytes)
                    seconds = lost_bytes * good_seconds / good_bytes
                    is_joint = tagged_bytes and seconds < MIN_MISSING_SECONDS
                    yield None, seconds, Hole.PAUSE if is_joint else Hole.DAMAGE
                unproven, bad_bytes, tagged_bytes, num_unproven, unproven_bytes = [], 0, 0, 0, 0
            if frames and packet.size:
                self._note_decoded(offset + packet.size - size, offset + packet.size)
            for frame in frames:
                seconds = frame.samples / frame.sample_rate
                good_seconds += seconds
                yield None, seconds, frame
            good_bytes += size if frames else 0

    def _note_decoded(self, start: int, end: int) -> None:
        self.start, self.end = self.start if self.end else start, max(self.end, end)


@contextmanager
def open_track(part: Part, number: int) -> Iterator[Track]:
    """With a container to itself, a track can be read in step with others however they are laid."""
    reader = Reader(part)
    with open_part(part, reader) as container:
        yield Track(part, reader, container, number)


def _adts_packets(reader: Reader) -> Iterator[tuple[int, _Packet]]:
    """Every byte but the tags', by offset. FFmpeg's own reader passes over damage silently."""
    reader.seek(0, 0)
    data, offset, is_in_step = b"", 0, False
    while True:
        if len(data) - offset < 2 * _MAX_ADTS_BYTES:
            data, offset = data[offset:] + reader.read(_READ_BYTES), 0
            if not data:
                return
        if size := _adts_bytes(data, offset, is_trusted=is_in_step):
            is_in_step = True
        elif size := id3_bytes(data[offset : offset + 10]):
            reader.seek(offset + size - len(data), 1)
            data, offset = b"", 0
            continue
        else:
            limit = min(len(data), offset + _MAX_ADTS_BYTES)
            starts = (i for i in range(offset + 1, limit) if data[i] == 0xFF)
            end = next((i for i in starts if _adts_bytes(data, i, is_trusted=False)), limit)
            size, is_in_step = end - offset, False
        yield reader.tell() - len(data) + offset, av.Packet(data[offset : offset + size])
        offset += size


def _adts_bytes(data: bytes, offset: int, *, is_trusted: bool) -> int:
    """The size of the frame at the offset, or 0. In noise, only the next header proves one."""
    if not _ADTS.match(data, offset):
        return 0
    size = int.from_bytes(data[offset + 3 : offset + 6], "big") >> 5 & 0x1FFF
    end = offset + size
    is_proven = is_trusted or end == len(data) or data[end : end + 3] == data[offset : offset + 3]
    return size if size > 7 and is_proven else 0


def _without_repeats(packets: Iterator[_Packet | None]) -> Iterator[_Packet | None]:
    """A recorder that reconnects is sent the last few seconds again."""
    recent: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED_PACKETS)
    first = last = None
    for packet in packets:
        if packet is not None and (pts := packet.pts) is not None:
            mark = pts, hash(bytes(packet))
            if first is None or pts <= first:  # a new beginning, perhaps of the same recording
                first = pts
                recent.clear()
            elif last is not None and pts <= last and mark in recent:
                continue
            last = pts
            recent.append(mark)
        yield packet


def _codec(stream: av.AudioStream, part: Part) -> av.AudioCodecContext | None:
    codec: av.AudioCodecContext | None = stream.codec_context
    if codec is None:
        return None
    # FFmpeg takes a big-endian WAV's samples for little-endian ones, and gives noise.
    if codec.name.endswith("le") and part.read(0, 4) == b"RIFX":
        swapped = av.CodecContext.create(codec.name.removesuffix("le") + "be", "r")
        assert isinstance(swapped, av.AudioCodecContext)
        swapped.sample_rate, swapped.layout = codec.sample_rate, codec.layout
        return swapped
    if codec.name in _CHECKSUMMED_CODECS:
        codec.options = {"err_detect": "crccheck+explode"}
    return codec


def _is_comfort_noise(codec: av.AudioCodecContext, size: int, error: Exception) -> bool:
    """AMR codes a pause as frames that FFmpeg refuses."""
    refused = isinstance(error, PatchWelcomeError) or size == 1
    return refused and codec.name.startswith("amr")
