"""Shorten a window's silences, for a model whose cost follows the length of the audio."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES
from speechmill_worker.audio.speech.windows import FRAME_SECONDS, Window

_MAX_POWER = 0.01  # of the speech's. Whatever is louder stays, since the detector can be wrong
_MARGIN_FRAMES = 4  # on each side of a sound, so that a pause is still heard as one


@dataclass(frozen=True)
class Shortened:
    audio: Samples
    frames: NDArray[np.intp]  # of the window, which were kept

    @classmethod
    def of(cls, window: Window, *, keeps_all: bool = False) -> "Shortened":
        spare = -len(window.audio) % FRAME_SAMPLES
        power = np.square(np.pad(window.audio, (0, spare))).reshape(-1, FRAME_SAMPLES).mean(1)
        if keeps_all or not window.speech.any():
            return cls(window.audio, np.arange(len(power)))
        is_sound = window.speech | (power > _MAX_POWER * np.median(power[window.speech]))
        is_kept = np.convolve(is_sound, np.ones(2 * _MARGIN_FRAMES + 1))[_MARGIN_FRAMES:] > 0
        # Those at the ends stay too: without them, Parakeet makes a fifth more errors on clips.
        first, last = np.flatnonzero(is_sound)[[0, -1]]
        is_kept[:first] = is_kept[last:] = True
        samples = is_kept.repeat(FRAME_SAMPLES)[: len(window.audio)]
        return cls(window.audio[samples], np.flatnonzero(is_kept[: len(power)]))

    def in_window(self, start: float, end: float) -> tuple[float, float]:
        """The times of a word. If it lies across a cut, it is put on the side of its middle."""
        middle = min(int((start + end) / 2 / FRAME_SECONDS), len(self.frames) - 1)
        shifts = self.frames - np.arange(len(self.frames))
        first, last = (self.frames[shifts == shifts[middle]][[0, -1]] * FRAME_SECONDS).tolist()
        shift = int(shifts[middle]) * FRAME_SECONDS
        return max(first, start + shift), min(last + FRAME_SECONDS, end + shift)
