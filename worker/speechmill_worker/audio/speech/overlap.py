"""Find where two people talk at once: a second pitch is left when the first is cancelled."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from speechmill_models.recognition import SAMPLE_RATE
from speechmill_worker.audio.samples import Samples

_RATE, _MAX_HERTZ = 4000, 1200
_SIZE, _HOP, _LENGTH = 256, 64, 96  # of a transform, between frames, and of what is compared
_MIN_PERIOD, _MAX_PERIOD, _STEPS = 10, 60, 4  # 400 to 67 Hz, in quarters of a sample
_TAPER = np.sqrt(np.hanning(_SIZE + 1)[:-1]).astype(np.float32)
_SHORTER_FIRST = np.linspace(1, 0.92, _MAX_PERIOD * _STEPS, dtype=np.float32)
_MIN_POWER = 0.03  # of the loud frames'
_FIRST_VOICING, _SECOND_VOICING = (0.3, 0.95), 0.6
_ONE_VOICE = {1: 0.1, 1.5: 0.03, 2: 0.06, 3: 0.05}  # ratios of its periods, and their tolerances
_MAX_GLIDE = 0.05
_REACH_FRAMES, _MIN_FRAMES = 250, 8  # in 4 s. An echo or a creak gives a few
_MARGIN_SECONDS = 0.5


def overlaps(audio: Samples) -> tuple[tuple[float, float], ...]:
    """The start and the end of each, in seconds. Music behind a voice can pass for one."""
    if len(audio) < SAMPLE_RATE:
        return ()
    frames = _doubly_voiced(audio)
    spans: list[tuple[float, float]] = []
    for first, last in zip(frames, frames[_MIN_FRAMES - 1 :], strict=False):
        if last - first < _REACH_FRAMES:
            start = max(0.0, int(first) * _HOP / _RATE - _MARGIN_SECONDS)
            start = spans.pop()[0] if spans and start <= spans[-1][1] else start
            spans.append((start, int(last) * _HOP / _RATE + _MARGIN_SECONDS))
    return tuple(spans)


def _doubly_voiced(audio: Samples) -> NDArray[np.intp]:
    """The frames that have the same two pitches as the frame before."""
    count = len(audio) * _RATE // SAMPLE_RATE
    size = fft.next_fast_len(count, real=True)
    low = fft.irfft(fft.rfft(audio, size * SAMPLE_RATE // _RATE)[: size // 2 + 1], size)[:count]
    frames = sliding_window_view(_whitened(low), _LENGTH + 2 * _MAX_PERIOD)[::_HOP]
    power = np.square(sliding_window_view(low, _LENGTH)[::_HOP][: len(frames)]).sum(1)
    places = np.flatnonzero(power > _MIN_POWER * np.quantile(power, 0.9))

    first, voicing = _period(frames[places])
    is_mixed = (voicing > _FIRST_VOICING[0]) & (voicing < _FIRST_VOICING[1])
    places, first = places[is_mixed], first[is_mixed]
    turns = np.outer(first, np.arange(_SIZE // 2 + 1, dtype=np.float32) * (2 * np.pi / _SIZE))
    rest = fft.irfft(fft.rfft(frames[places], _SIZE) * (1 - np.exp(1j * turns)), _SIZE)
    second, voicing = _period(rest[:, : _LENGTH + _MAX_PERIOD])

    pairs = np.sort(np.log([first, second]), axis=0)
    is_two = voicing > _SECOND_VOICING
    for ratio, tolerance in _ONE_VOICE.items():
        is_two &= np.abs(pairs[1] - pairs[0] - np.log(ratio)) > tolerance
    glides = np.abs(np.diff(pairs[:, is_two]))
    is_steady = (np.minimum(glides, np.abs(glides - np.log(2))) < _MAX_GLIDE).all(0)
    return np.asarray(places[is_two][1:][is_steady & (np.diff(places[is_two]) == 1)])


def _whitened(low: Samples) -> Samples:
    """Or one strong harmonic would pass for a pitch."""
    half = _SIZE // 2
    padded = np.pad(low, (half, half + -len(low) % half))
    spectra = fft.rfft(sliding_window_view(padded, _SIZE)[::half] * _TAPER)
    envelope = np.sqrt(ndimage.uniform_filter1d(np.abs(spectra) ** 2, 25).clip(0))
    spectra /= (envelope + 0.03 * envelope.max(1, keepdims=True) + 1e-6) ** 0.7
    spectra[:, _MAX_HERTZ * _SIZE // _RATE :] = 0
    halves = (fft.irfft(spectra) * _TAPER).reshape(-1, 2, half)
    return np.asarray((halves[1:, 0] + halves[:-1, 1]).ravel()[: len(low)], np.float32)


def _period(frames: Samples) -> tuple[Samples, Samples]:
    """In samples, and how alike each frame is after it, up to 1."""
    products = fft.rfft(frames, _SIZE) * fft.rfft(frames[:, :_LENGTH], _SIZE).conj()
    shared = fft.irfft(products, _SIZE * _STEPS)[:, : _MAX_PERIOD * _STEPS] * _STEPS
    sums = np.cumsum(np.pad(np.square(frames), ((0, 0), (1, 0))), 1)
    power = (sums[:, _LENGTH : _LENGTH + _MAX_PERIOD] - sums[:, :_MAX_PERIOD]).repeat(_STEPS, 1)
    alike = 2 * shared / (power + power[:, :1] + 1e-12)
    least = _MIN_PERIOD * _STEPS
    best = least + (alike * _SHORTER_FIRST)[:, least:].argmax(1)
    return (best / _STEPS).astype(np.float32), alike[np.arange(len(best)), best]
