"""Bring each piece to one loudness, so that a whole book has it."""

import math

import numpy as np

from speechmill.transcript.speech import SAMPLE_RATE
from speechmill_worker.audio.samples import Samples

_LEVEL = 10 ** (-19 / 20)  # of the speech without its pauses
_PEAK = 10 ** (-4.5 / 20)  # shops for audiobooks want 3 dB of room, and lossy coding takes some
_MAX_GAIN = 30.0
_FRAME = SAMPLE_RATE // 50
_STEP = SAMPLE_RATE // 200  # of the limiter's gain


def levelled(audio: Samples) -> Samples:
    """A peak is turned down alone, so that it does not make its whole sentence quieter."""
    powers = np.square(np.pad(audio, (0, -len(audio) % _FRAME))).reshape(-1, _FRAME).mean(axis=1)
    if not powers.any():
        return audio
    level = math.sqrt(powers[powers > powers.mean() / 10].mean())
    audio = audio * np.float32(min(_LEVEL / level, _MAX_GAIN))
    peaks = (
        np.abs(np.pad(audio, (_STEP, _STEP + -len(audio) % _STEP))).reshape(-1, _STEP).max(axis=1)
    )
    gains = _PEAK / np.maximum(np.maximum(peaks[:-1], peaks[1:]), _PEAK)  # at each step's start
    ramp = np.interp(np.arange(len(audio)), np.arange(len(gains)) * _STEP, gains)
    return np.asarray(audio * ramp, np.float32)
