"""Bring speech to a level that the models know. Ordinary audio passes unchanged."""

from collections.abc import Iterable, Iterator

import numpy as np

from speechmill_worker.audio.mix.loudness import (
    SILENT_DECIBELS,
    decibels,
    framed,
    peak_and_floor,
    powers,
    widened,
)
from speechmill_worker.audio.mix.strides import Stride, ramped, strides
from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import heard_frames

# Levels are those of the loudest frames nearby, which in speech are some 8 dB over its mean.
_TARGET_DECIBELS = -20
_QUIET_DECIBELS = -40
_STILL_QUIET_DECIBELS = -30  # for a voice that is already being raised
_OVERLOAD_DECIBELS = 6
_CEILING_DECIBELS = -10  # for an overload among ordinary sound
_OTHER_SCALE_DECIBELS = 20  # no voice overloads a recorder by this much
_MAX_GAIN_DECIBELS = 55
_MIN_RISE_DECIBELS = 6
_MIN_SPEECH_FRAMES = 8
_SURE_SPEECH = 0.85
_REACH_FRAMES = 10  # a quiet sound this near a loud one is part of it
_LIMITER_FRAMES = 3
_STRIDE_FRAMES = 96
_TRUSTED_STRIDES = 2  # after quiet speech was found, before the VAD is asked again
_MIN_OFFSET = 0.002
_MAX_AMPLITUDE = 4


def levelled(blocks: Iterable[Samples]) -> Iterator[Samples]:
    leveller = _Leveller()
    for stride in strides((block[None] for block in blocks), _STRIDE_FRAMES):
        yield np.zeros(0, np.float32) if stride is None else leveller.level(stride)


class _Leveller:
    def __init__(self) -> None:
        self._offset: float | None = None
        self._gain: float | None = None  # at the end of the last stride
        self._lift = 0.0  # the decibels that the current quiet voice needs
        self._cut = 0.0  # the same, negative, for samples on another scale than -1 to 1
        self._num_trusted = 0

    def level(self, stride: Stride) -> Samples:
        view, own = stride.view[0], stride.own[0]
        offset = _offset(view)
        if offset:
            view = view - np.float32(offset)
        if offset or self._offset:
            first = offset if self._offset is None else self._offset
            own = own - np.linspace(first, offset, len(own), dtype=np.float32)
        self._offset = offset

        gains = _factors(self._decibels(view)[stride.frames])
        first = gains[0] if self._gain is None else self._gain
        self._gain = gains[-1]
        if first != 1 or (gains != 1).any():
            own = own * ramped(gains, first, len(own))
        return np.asarray(own.clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE))

    def _decibels(self, view: Samples) -> Samples:
        levels = decibels(powers(framed(view)))
        peak, floor = peak_and_floor(levels)
        is_overloaded = peak > _OVERLOAD_DECIBELS
        if is_overloaded and _is_on_another_scale(view, levels):
            self._cut = min(self._cut, _TARGET_DECIBELS - float(peak))
        elif is_overloaded or floor < _TARGET_DECIBELS:
            self._cut = 0
        if self._cut:
            return np.full(len(levels), self._cut, np.float32)

        if self._num_trusted and peak < _STILL_QUIET_DECIBELS:
            self._num_trusted -= 1
        else:
            limit = _STILL_QUIET_DECIBELS if self._lift else _QUIET_DECIBELS
            self._lift = _needed_lift(view, levels, limit)
            self._num_trusted = _TRUSTED_STRIDES if self._lift else 0
        gains = _limited(self._lift, levels) if self._lift else np.zeros_like(levels)
        if is_overloaded:
            gains += np.minimum(0, _CEILING_DECIBELS - widened(levels, _LIMITER_FRAMES))
        return gains


def _is_on_another_scale(view: Samples, levels: Samples) -> bool:
    """Whether there is no ordinary sound for a cut to bury, or the overload is itself the voice."""
    if np.count_nonzero((levels > SILENT_DECIBELS) & (levels < 0)) < _MIN_SPEECH_FRAMES:
        return True
    is_far_over = levels > _OTHER_SCALE_DECIBELS
    if is_far_over.sum() < _MIN_SPEECH_FRAMES:
        return False
    return bool(heard_frames(view, _SURE_SPEECH)[is_far_over].mean() > 0.5)


def _offset(view: Samples) -> float:
    """A constant offset, unless it is too small to matter beside the sound."""
    is_overloaded = np.abs(view).max() > _MAX_AMPLITUDE  # a bang would pull the mean along
    mean = float(np.median(framed(view).mean(1)) if is_overloaded else view.mean())
    return mean if abs(mean) > min(_MIN_OFFSET, max(1e-4, float(np.abs(view).mean()) / 2)) else 0.0


def _needed_lift(view: Samples, levels: Samples, limit: float) -> float:
    """0 unless the quiet frames, once raised, are speech: hiss and room tone stay down."""
    is_quiet = (widened(levels, _REACH_FRAMES) < limit) & (levels > SILENT_DECIBELS)
    if is_quiet.sum() < _MIN_SPEECH_FRAMES:
        return 0
    peak, floor = peak_and_floor(levels[is_quiet])
    if (levels[is_quiet] > floor + _MIN_RISE_DECIBELS).sum() < _MIN_SPEECH_FRAMES:
        return 0
    lift = min(_TARGET_DECIBELS - float(peak), _MAX_GAIN_DECIBELS)
    gains = _factors(_limited(lift, levels))
    heard = heard_frames(view * ramped(gains, gains[0], len(view)), _SURE_SPEECH)
    is_speech = heard & is_quiet & (levels > floor + _MIN_RISE_DECIBELS)
    return lift if is_speech.sum() >= _MIN_SPEECH_FRAMES else 0


def _limited(lift: float, levels: Samples) -> Samples:
    """The lift, giving way around anything louder."""
    room = _TARGET_DECIBELS - widened(levels, _LIMITER_FRAMES)
    return np.asarray(room.clip(0, lift), np.float32)


def _factors(decibels: Samples) -> Samples:
    return np.asarray(10 ** (decibels / 20), np.float32)
