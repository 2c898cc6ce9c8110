"""A second look for speech under hum, hiss or a fan, which can deafen the detector.

Only the detector hears the cleaned sound. The models read the recording better as it is.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES, SPEECH, SpeechDetector

_SIZE, _HOP = 2 * FRAME_SAMPLES, FRAME_SAMPLES
_TAPER = np.sqrt(np.hanning(_SIZE + 1)[:-1]).astype(np.float32)
_MIN_FRAMES, _NUM_BANDS = 16, 8
# Ratios of power
_AUDIBLE = 1e-6
_MAX_RISE = 100  # of the loudest frames over the noise. With more, the detector copes
_MAX_SWELL = 1.5  # among the quieter frames of a band, to which speech adds nothing
_OVERSUBTRACTION, _MIN_GAIN = 2.5, 0.02
_STANDS_OUT, _MIN_SHARE_OF_BINS = 12, 0.01
_USUAL_DEVIATION = 0.05
_SURE, _MIN_SURE_FRAMES = 0.85, 8


def with_second_look(
    detector: SpeechDetector, scored: Iterable[tuple[Samples, Samples]]
) -> Iterator[tuple[Samples, Samples]]:
    before = np.zeros(0, np.float32)  # so that a short last block has enough to go by
    for block, scores in scored:
        audio = np.concatenate([before[len(block) // FRAME_SAMPLES * FRAME_SAMPLES :], block])
        before, again = block, scores
        if (scores < SPEECH).sum() >= _MIN_SURE_FRAMES and (clean := _cleaned(audio)) is not None:
            found = np.concatenate([each for _, each in detector.score([clean])])
            again = found[-len(scores) :] if (found >= _SURE).sum() >= _MIN_SURE_FRAMES else scores
        yield block, np.maximum(scores, again)


def _cleaned(audio: Samples) -> Samples | None:
    """None unless steady noise is a large part of it, and something else stands out from that."""
    if (count := len(audio) // FRAME_SAMPLES) < _MIN_FRAMES:
        return None
    levels = np.sort(audio[: count * FRAME_SAMPLES].reshape(count, -1).var(1))
    if levels[count // 5] < max(_AUDIBLE, levels[-count // 10] / _MAX_RISE):
        return None
    padded = np.pad(audio, (_HOP, _HOP + -len(audio) % _HOP), "reflect")
    spectra = np.fft.rfft(sliding_window_view(padded, _SIZE)[::_HOP] * _TAPER)
    power = spectra.real**2 + spectra.imag**2 + np.float32(1e-12)
    bands = power[:, :-1].reshape(len(power), _NUM_BANDS, -1).sum(2)
    low, middle = np.quantile(bands, [0.1, 0.4], axis=0)
    if np.average(middle / low, weights=middle) > _MAX_SWELL:  # as wind and music do
        return None
    noise = np.median(power, axis=0) / np.float32(np.log(2))  # which is the mean of random noise
    if ((power > _STANDS_OUT * noise).mean(1) > _MIN_SHARE_OF_BINS).sum() < _MIN_SURE_FRAMES // 2:
        return None
    gains = np.maximum(1 - _OVERSUBTRACTION * noise / power, _MIN_GAIN)
    halves = (np.fft.irfft(spectra * gains) * _TAPER).reshape(-1, 2, _HOP)
    clean = (halves[1:, 0] + halves[:-1, 1]).ravel()[: len(audio)]
    return np.asarray(clean * (_USUAL_DEVIATION / max(clean.std(), 1e-6)), np.float32)
