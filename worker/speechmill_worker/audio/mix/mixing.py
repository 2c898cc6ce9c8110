"""Mix down so that speech is neither cancelled nor buried by what the other channels hold.

Channels that agree are averaged. Of those that rise and fall together, the cleanest stands for all.
Only where different sounds overlap is the VAD asked which of them is speech.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechmill_worker.audio.mix.loudness import (
    SILENT_DECIBELS,
    decibels,
    frame_decibels,
    framed,
    is_lively,
    peak_and_floor,
    powers,
    widened,
)
from speechmill_worker.audio.mix.strides import Stride, ramped, strides
from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import heard_frames

_STRIDE_FRAMES = 96
_MIN_KEPT_POWER = 0.75  # by the mean; that of two unrelated channels keeps a half
_MAX_DISAGREEING_FRAMES = 2
_MIN_ENVELOPE_CORRELATION = 0.9
_MAX_ENVELOPE_DECIBELS = 5
_MIN_INVERTED_CORRELATION = 0.3
_MAX_USEFUL_RANGE_DECIBELS = 40
_RISE_DECIBELS = 6
_SPAN_DECIBELS = 30  # from the loudest sounds of speech to its weakest
_LOYALTY_DECIBELS = 6  # so that the choice does not flicker
_MARGIN_FRAMES = 8  # a channel is open this long before and after its speech
_BACKGROUND_DECIBELS = 25  # how far one channel's noise is held under another's speech
_BESIDE_CENTRE_DECIBELS = 15  # the same for all that is around a surround mix's dialogue
_CENTRE, _MIN_SURROUND_CHANNELS = 2, 5


def mixed(blocks: Iterable[Samples]) -> Iterator[Samples]:
    last = np.zeros(0, np.float32)  # each channel's weight at the end of the last stride
    for stride in strides(blocks, _STRIDE_FRAMES):
        if stride is None:
            yield np.zeros(0, np.float32)
        elif len(stride.view) == 1:
            last = np.ones(1, np.float32)
            yield stride.own[0]
        else:
            before = np.zeros(len(stride.view), np.float32)
            before[: len(last)] = last[: len(before)]
            weights = _weights(stride, before)
            yield _weighted(stride.own, weights, before if len(last) else weights[:, 0])
            last = weights[:, -1]


def _weighted(channels: Samples, weights: Samples, before: Samples) -> Samples:
    total = np.zeros(channels.shape[1], np.float32)
    for channel, row, first in zip(channels, weights, before, strict=True):
        if (row != first).any():
            total += channel * ramped(row, first, len(channel))
        elif first:
            total += channel * first
    return total


def _weights(stride: Stride, before: Samples) -> Samples:
    """[channels, the stride's own frames]."""
    view = stride.view
    weights = np.zeros((len(view), stride.frames.stop - stride.frames.start), np.float32)
    power = powers(framed(view))
    audible = np.flatnonzero(decibels(power.max(1)) > SILENT_DECIBELS)
    if not len(audible):
        weights[:] = before[:, None]
    elif len(audible) == 1 or _agree(view[audible], power[audible]):
        weights[audible] = 1 / len(audible)
    else:
        sources = _sources(view, before)
        if len(sources) == 1 and (sources[0].was_open or not before.any()):
            weights[sources[0].channel] = 1
        elif voices := _voices(view, sources):
            return _held(_shares(view, voices)[:, stride.frames], before)
        else:  # a pause: stay with whoever spoke last
            weights[max(audible, key=lambda c: (abs(before[c]), power[c].sum()))] = 1
    return weights


def _agree(channels: Samples, power: Samples) -> bool:
    apart, together = power.mean(0), powers(framed(channels.mean(0)))
    if together.sum() < _MIN_KEPT_POWER * apart.sum():
        return False
    _, floor = peak_and_floor(apart)
    is_lost = (together < _MIN_KEPT_POWER * apart) & (apart > 10 * floor)
    return int(is_lost.sum()) <= _MAX_DISAGREEING_FRAMES


@dataclass(frozen=True, eq=False)
class _Source:
    """One sound, by the channel that carries it best."""

    channel: int
    peak: float
    floor: float
    is_loud: NDArray[np.bool_]  # in each frame
    was_open: bool


def _sources(view: Samples, before: Samples) -> list[_Source]:
    """The different sounds that could be speech, cleanest first."""
    all_levels = frame_decibels(view)
    is_sounding = all_levels.max(0) > SILENT_DECIBELS  # a gap would make all channels look alike
    if is_sounding.sum() < _MARGIN_FRAMES:
        return []
    levels = all_levels[:, is_sounding]
    peaks, floors = peak_and_floor(levels)
    merits = np.minimum(peaks - floors, _MAX_USEFUL_RANGE_DECIBELS) + peaks / 2
    merits += _LOYALTY_DECIBELS * (before != 0)
    groups: list[list[int]] = []
    for channel in sorted(np.flatnonzero(is_lively(levels)).tolist(), key=lambda c: -merits[c]):
        if group := next((g for g in groups if _move_together(levels[[g[0], channel]])), None):
            group.append(channel)
        else:
            groups.append([channel])
    is_loud = all_levels > np.maximum(floors + _RISE_DECIBELS, peaks - _SPAN_DECIBELS)[:, None]
    return [
        _Source(g[0], peaks[g[0]], floors[g[0]], is_loud[g[0]], bool(before[g].any()))
        for g in groups
    ]


def _move_together(pair: Samples) -> bool:
    """Unlike the waveform, the envelope survives an inversion and a small delay."""
    is_near = float((pair[0] - pair[1]).std()) < _MAX_ENVELOPE_DECIBELS
    return is_near and _correlation(pair) > _MIN_ENVELOPE_CORRELATION


def _correlation(pair: Samples) -> float:
    first, second = pair - pair.mean(1, keepdims=True)
    return float(first @ second) / math.sqrt(float(first @ first) * float(second @ second) + 1e-30)


def _voices(view: Samples, sources: list[_Source]) -> list[tuple[_Source, NDArray[np.bool_]]]:
    """The sources that speak, with the frames in which they do. The first has precedence."""
    if _take_turns(sources):  # then none can bury another, whatever they are
        heard = [(source, source.is_loud) for source in sources]
    else:
        heard = [(source, heard_frames(view[source.channel])) for source in sources]
    heard.sort(key=lambda pair: _precedence(view, *pair), reverse=True)
    return [(source, widened(frames, _MARGIN_FRAMES)) for source, frames in heard if frames.any()]


def _precedence(
    view: Samples, source: _Source, frames: NDArray[np.bool_]
) -> tuple[bool, bool, float]:
    """The centre; then the loudest that is plainly speech; then the cleanest."""
    span = source.peak - source.floor
    is_plain = (
        span > _BACKGROUND_DECIBELS
        and 4 * (frames & source.is_loud).sum() > 3 * source.is_loud.sum()
    )
    return _is_centre(view, source), bool(is_plain), source.peak if is_plain else span


def _take_turns(sources: list[_Source]) -> bool:
    num_loud = np.sum([source.is_loud for source in sources], axis=0)
    is_clean = all(source.peak - source.floor > _SPAN_DECIBELS for source in sources)
    return len(sources) > 1 and is_clean and int((num_loud > 1).sum()) <= _MARGIN_FRAMES


def _is_centre(view: Samples, source: _Source) -> bool:
    return len(view) >= _MIN_SURROUND_CHANNELS and source.channel == _CENTRE


def _shares(view: Samples, voices: list[tuple[_Source, NDArray[np.bool_]]]) -> Samples:
    """[channels, frames]. Where several speak, none may drown the one that has precedence."""
    weights = np.zeros((len(view), len(voices[0][1])), np.float32)
    for index, (source, frames) in enumerate(voices):
        row = frames.astype(np.float32)
        sign = 1
        for leader, led in reversed(voices[:index]):
            room = leader.peak - _BACKGROUND_DECIBELS - source.floor
            if _is_centre(view, leader):
                room = min(room, leader.peak - _BESIDE_CENTRE_DECIBELS - source.peak)
            row[led] = np.minimum(row[led], 10 ** (room / 20))
            if _correlation(view[[leader.channel, source.channel]]) < -_MIN_INVERTED_CORRELATION:
                sign = -1 if weights[leader.channel].max() > 0 else 1
        weights[source.channel] = sign * row
    return weights


def _held(weights: Samples, before: Samples) -> Samples:
    """In a frame where nobody speaks, the weights stay as they were."""
    is_set = weights.any(0)
    was_mean = np.count_nonzero(before) != 1  # which may cancel by now
    start = weights[:, is_set.argmax()] if was_mean and is_set.any() else before
    columns = np.column_stack([start, weights])
    latest = np.maximum.accumulate(np.where(is_set, np.arange(1, weights.shape[1] + 1), 0))
    return np.asarray(columns[:, latest], np.float32)
