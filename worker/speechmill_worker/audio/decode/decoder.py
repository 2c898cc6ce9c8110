"""Decode a file as a stream that keeps to the source's clock, and note what was wrong with it.

`boundaries` splits joined files, `container` opens each one, `track` decodes its packets, and
`clock` puts the frames at their times. `losses` finds what is missing at either end.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import BinaryIO

import numpy as np

from speechmill.errors import ErrorCode, JobError
from speechmill.transcript.document import TranscriptWarning
from speechmill_models.recognition import SAMPLE_RATE
from speechmill_worker.audio.decode import broadcast, losses
from speechmill_worker.audio.decode.boundaries import file_end, first_file, next_file
from speechmill_worker.audio.decode.clock import on_clock
from speechmill_worker.audio.decode.container import (
    BROADCAST_FORMATS,
    check_length,
    check_stated_length,
    format_name,
    open_part,
    ranked_tracks,
    stated_seconds,
)
from speechmill_worker.audio.decode.part import Part, Reader
from speechmill_worker.audio.decode.track import MIN_MISSING_SECONDS, Hole, Track, open_track
from speechmill_worker.audio.decode.warning_list import WarningList
from speechmill_worker.audio.mix.levels import levelled
from speechmill_worker.audio.mix.loudness import frame_decibels, is_lively
from speechmill_worker.audio.mix.mixing import mixed
from speechmill_worker.audio.mix.strides import side_by_side
from speechmill_worker.audio.samples import Converter, Samples

_SILENCE_BLOCK_SAMPLES = 2 * SAMPLE_RATE
_MIN_LIVELY_SECONDS = 3  # less may be the edges of a line-up tone


class Decoder:
    """One pass over an open file. The attributes are complete once the blocks are exhausted.

    A block is empty when there is only progress to report.
    """

    def __init__(
        self,
        file: BinaryIO,
        max_seconds: float,
        channel: int | None = None,
        track: int | None = None,
    ) -> None:
        self.num_samples = 0
        self.declared_seconds: float | None = None
        self._file = file  # which keeps the descriptor open
        self._whole = Part.whole(file)
        self._max_seconds = max_seconds
        self._channel, self._track = channel, track
        self._noted = WarningList()
        self._part = self._whole
        self._reader = Reader(self._whole)

    @property
    def duration(self) -> float:
        return round(self.num_samples / SAMPLE_RATE, 3)

    @property
    def warnings(self) -> list[TranscriptWarning]:
        return self._noted.warnings

    @property
    def expected_seconds(self) -> float:
        """A guess at the whole length, for showing progress."""
        if self.declared_seconds and self._part.size == self._whole.size:
            return max(self.declared_seconds, self.duration)
        position = self._part.start + self._reader.tell()
        return self.duration * max(1, self._whole.size / position) if position else self.duration

    def blocks(self) -> Iterator[Samples]:
        """What is to be recognised: the chosen channel or the speech of all, levelled."""
        if (channel := self._channel) is None:
            return levelled(mixed(self.channel_blocks()))
        return levelled(
            block[channel] if channel < len(block) else np.zeros(block.shape[1], np.float32)
            for block in self.channel_blocks()
        )

    def channel_blocks(self) -> Iterator[Samples]:
        """[channels, samples], as recorded. The number of channels may change."""
        if not self._whole.size:
            open_part(self._whole)  # to name the fault
        rest = self._whole
        while rest.size:
            part = first_file(rest)
            try:
                size = yield from self._read(part)
            except JobError as error:
                if part.size == self._whole.size or error.code == ErrorCode.TOO_LONG:
                    raise
                self._noted.note_damage(self.duration, self.duration)
                size = part.size
            rest = rest.cut(size)
        if self.num_samples == 0:
            raise JobError(ErrorCode.NOT_AUDIO, "the sound track holds nothing that can be decoded")

    def _read(self, part: Part) -> Generator[Samples, None, int]:
        """Returns the size of the file that was read. Another may follow it in the part."""
        start, reader = self.duration, Reader(part)
        with open_part(part, reader) as container:
            name, num_tracks = format_name(container), len(container.streams.audio)
            if not (groups := ranked_tracks(container)):
                message = "the sound track is in a codec that cannot be decoded"
                raise JobError(ErrorCode.NOT_AUDIO, message)
            if (stated_seconds(container) or 0) > self._max_seconds:
                check_stated_length(part, self._max_seconds)
            asked = [group for group in groups if group[0] + 1 == self._track]
            groups = asked or groups
            numbers = (
                groups[0] if len(groups) == 1 else (yield from self._choose_tracks(part, groups))
            )
            track = Track(part, reader, container, numbers[0])
            declared = losses.declared_seconds(track)
            self.declared_seconds = declared and start + declared
            self._part, self._reader = part, reader
            first = _sound(track, self._noted, start)
            others = [_opened_sound(part, number, self._noted, start) for number in numbers[1:]]
            yield from self._counted(side_by_side([first, *others]) if others else first)
        end = file_end(part, name, range(track.last_offset, track.end))
        own = part.cut(0, next_file(part, end))
        if not self._note_truncation(own, name, start, declared):
            lost = losses.unread_seconds(own, name, end, self.duration - start)
            if lost is not None:
                self._noted.note_damage(self.duration, self.duration + lost)
                yield from self._counted(_silence(lost, 1))
        if num_tracks > len(numbers) and not asked:
            which = ", ".join(str(number + 1) for number in numbers)
            message = (
                f"of {num_tracks} sound tracks, only number {which} was transcribed: see --tracks"
            )
            self._noted.note("other_tracks", message, start, self.duration)
        return own.size

    def _counted(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        for block in blocks:
            self.num_samples += block.shape[1]
            check_length(self.duration, self._max_seconds)
            yield block

    def _choose_tracks(
        self, part: Part, groups: Sequence[tuple[int, ...]]
    ) -> Generator[Samples, None, tuple[int, ...]]:
        """The first that holds more than silence, hiss or a tone; failing that, the nearest."""
        found = {}
        for group in groups:
            seconds = lively_seconds = 0.0
            sounds = [_opened_sound(part, number, WarningList(), 0) for number in group]
            with closing(side_by_side(sounds)) as blocks:
                for block in blocks:
                    seconds += block.shape[1] / SAMPLE_RATE
                    check_length(seconds, self._max_seconds)
                    if is_lively(frame_decibels(block)).any():
                        lively_seconds += block.shape[1] / SAMPLE_RATE
                    if lively_seconds > _MIN_LIVELY_SECONDS:
                        return group
                    yield block[:, :0]
            found[group] = lively_seconds, seconds > 0
        return max(groups, key=found.__getitem__)

    def _note_truncation(self, part: Part, name: str, start: float, declared: float | None) -> bool:
        """Whether the file is cut."""
        held = self.duration - start
        declared = declared or losses.seconds_by_size(part, held)
        self.declared_seconds = declared and start + declared
        if declared and declared - held > MIN_MISSING_SECONDS:
            message = f"the header promises {declared:.1f} s; the file holds {held:.1f} s"
            is_last = part.start + part.size == self._whole.size
            end = start + declared if is_last else self.duration
            self._noted.note("truncated", message, self.duration, end)
        elif not declared and losses.breaks_off(part, name):
            message = "the file breaks off; it does not say how much is missing"
            self._noted.note("truncated", message, self.duration, self.duration)
        else:
            return False
        return True


def _opened_sound(part: Part, number: int, noted: WarningList, start: float) -> Iterator[Samples]:
    with open_track(part, number) as track:
        yield from _sound(track, noted, start)


def _sound(track: Track, noted: WarningList, clock: float) -> Iterator[Samples]:
    if format_name(track.container) in BROADCAST_FORMATS:
        contents = on_clock(broadcast.followed(track), broadcast.origin(track))
    else:
        contents = on_clock(*losses.with_lost_beginning(track))
    converter = Converter()
    codec = track.container.streams.audio[track.number].codec_context
    for seconds, content in contents:
        if isinstance(content, Hole):
            if content is Hole.DAMAGE:
                noted.note_damage(clock, clock + seconds)
            yield from converter.flush()
            yield from _silence(seconds, max(1, codec.channels))
        else:
            yield from converter.push(content)
        clock += seconds
    yield from converter.flush()


def _silence(seconds: float, num_channels: int) -> Iterator[Samples]:
    count = round(seconds * SAMPLE_RATE)
    for start in range(0, count, _SILENCE_BLOCK_SAMPLES):
        yield np.zeros((num_channels, min(_SILENCE_BLOCK_SAMPLES, count - start)), np.float32)
