"""Cheap measures of each 32 ms frame, which spare most audio a second look by the VAD."""

from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES

SILENT_DECIBELS = -90.0  # one step of 16 bits
_FLOOR_POWER = 1e-11
_LIVELY_DECIBELS = 5
_PRE_EMPHASIS = np.float32(0.95)
ScalarT = TypeVar("ScalarT", bound=np.generic)


def framed(audio: Samples) -> Samples:
    """[..., frames, samples]. A short last frame is filled up with its last value."""
    if short := -audio.shape[-1] % FRAME_SAMPLES:
        audio = np.pad(audio, [(0, 0)] * (audio.ndim - 1) + [(0, short)], "edge")
    return audio.reshape(*audio.shape[:-1], -1, FRAME_SAMPLES)


def powers(frames: Samples) -> Samples:
    return np.asarray(np.einsum("...i,...i->...", frames, frames) / np.float32(frames.shape[-1]))


def decibels(power: Samples) -> Samples:
    return np.asarray(10 * np.log10(power + np.float32(_FLOOR_POWER)), np.float32)


def frame_decibels(audio: Samples) -> Samples:
    """[..., frames], with little weight on hum, rumble and a constant offset."""
    frames = framed(audio)
    return decibels(powers(frames[..., 1:] - _PRE_EMPHASIS * frames[..., :-1]))


def peak_and_floor(levels: Samples) -> tuple[Samples, Samples]:
    """Of [..., frames], passing over a click and a short dropout."""
    ordered, count = np.sort(levels), levels.shape[-1]
    return ordered[..., -min(3, count)], ordered[..., count // 10]


def is_lively(levels: Samples) -> NDArray[np.bool_]:
    """Speech rises and falls. Silence, hiss, hum, tones and timecode do not."""
    peak, floor = peak_and_floor(levels)
    return (peak > SILENT_DECIBELS) & (peak - floor > _LIVELY_DECIBELS)


def widened(values: NDArray[ScalarT], reach: int) -> NDArray[ScalarT]:
    """The largest value within `reach` frames of each."""
    padded = np.concatenate([values[:1].repeat(reach), values, values[-1:].repeat(reach)])
    return np.asarray(sliding_window_view(padded, 2 * reach + 1).max(1))
