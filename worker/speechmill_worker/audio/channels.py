"""Which of a file's channels are worth transcribing apart, and how loud each is when.

Channels are compared by the power in each band of each frame, which an inversion, a small delay and
lossy coding leave alone.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from speechmill_worker.audio.decode.boundaries import file_end, first_file, next_file
from speechmill_worker.audio.decode.container import format_name, open_part
from speechmill_worker.audio.decode.decoder import Decoder
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.mix.loudness import SILENT_DECIBELS, framed, widened
from speechmill_worker.audio.mix.strides import strides
from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES, heard_frames
from speechmill_worker.audio.speech.windows import FRAME_SECONDS

# Their header fixes the number of channels.
_FIXED_FORMATS = ("aiff", "amr", "au", "caf", "mov", "nistsphere", "ogg", "w64", "wav")
_STRIDE_FRAMES = 96
_BINS_PER_BAND = 4  # 125 Hz
_LOW_BANDS = 2  # hum, rumble and all of a low-frequency effects channel
_EFFECTS, _MIN_SURROUND_CHANNELS = 3, 6
_MIN_FRAMES = 5  # the shortest word

# Ratios of power
_SILENT = 10 ** (SILENT_DECIBELS / 10)
_OVER_NOISE = 10
_MIN_SHARE_OF_BANDS = 0.1
_MIN_SHARE_OF_ALL = 1e-4
_TOLERANCE = 4  # between a band and its copy
_MIN_OWN_SHARE = 0.4
_MAX_GAIN_CHANGE = 10  # more is two microphones that hear each other's speaker
_LEAK = 1e-3
_QUIET = 0.1


def distinct_channels(
    file: BinaryIO, max_seconds: float, tick: Callable[[], None], track: int | None = None
) -> list[int]:
    """Never empty. Silent and steady channels are left out, and of copies all but the lowest."""
    if _is_surely_mono(Part.whole(file)):
        return [0]
    survey = _Survey()
    for stride in strides(Decoder(file, max_seconds, track=track).channel_blocks(), _STRIDE_FRAMES):
        tick()
        if stride is not None:
            survey.add(stride.view)
    return survey.distinct() or [0]


@dataclass(frozen=True, eq=False)
class Powers:
    frames: Samples  # [frames, channels]

    @property
    def num_channels(self) -> int:
        return int(self.frames.shape[1])

    def decibels(self, start: float, end: float) -> Samples:
        """Of each channel, between these seconds."""
        first = min(int(start / FRAME_SECONDS), len(self.frames) - 1)
        frames = self.frames[first : max(first + 1, round(end / FRAME_SECONDS))]
        return np.asarray(10 * np.log10(frames.mean(0) + _SILENT), np.float32)

    def is_alone(self, channel: int) -> bool:
        """Whether there are other channels, and none of them is like a copy of this one."""
        means = self.frames.mean(0)
        return self.num_channels > 1 and np.count_nonzero(means > _QUIET * means[channel]) == 1


def channel_powers(
    file: BinaryIO, max_seconds: float, tick: Callable[[], None], track: int | None = None
) -> Powers:
    """Of a file with one channel, nothing is measured."""
    if _is_surely_mono(Part.whole(file)):
        return Powers(np.zeros((1, 1), np.float32))
    measured, rest = [], np.zeros((1, 0), np.float32)
    for block in Decoder(file, max_seconds, track=track).channel_blocks():
        tick()
        count = max(len(rest), len(block))
        rest = np.concatenate([np.pad(a, ((0, count - len(a)), (0, 0))) for a in (rest, block)], 1)
        whole = rest.shape[1] - rest.shape[1] % FRAME_SAMPLES
        measured.append(rest[:, :whole].reshape(count, -1, FRAME_SAMPLES).var(2).T)
        rest = rest[:, whole:]
    measured.append(np.zeros((1, len(rest)), np.float32))
    padded = [np.pad(some, ((0, 0), (0, len(rest) - some.shape[1]))) for some in measured]
    return Powers(np.concatenate(padded))


def _is_surely_mono(whole: Part) -> bool:
    with open_part(whole) as container:
        stream, *others = container.streams.audio
        if others or stream.codec_context is None or stream.codec_context.channels != 1:
            return False
        name = format_name(container)
    if name not in _FIXED_FORMATS or first_file(whole).size < whole.size:
        return False
    return next_file(whole, file_end(whole, name, range(0))) is None


@dataclass(frozen=True, eq=False)
class _Spectrum:
    bands: Samples  # [frames, bands]
    events: Samples  # the same, where they stand out from the channel's steady noise
    power: Samples  # [frames] of the events; 0 where there are none to speak of


class _Survey:
    def __init__(self) -> None:
        self._sounding: set[int] = set()
        self._differing: set[tuple[int, int]] = set()  # the first has something the second lacks
        self._gains: dict[tuple[int, int], list[float]] = defaultdict(list)  # lowest and highest

    def distinct(self) -> list[int]:
        kept: list[int] = []
        for channel in sorted(self._sounding):
            if all((channel, other) in self._differing for other in kept):
                kept.append(channel)
        return kept

    def add(self, view: Samples) -> None:
        if len(view) == 1 and 0 in self._sounding:
            return
        spectra = _spectra(view)
        loudest = widened(np.max([spectrum.power for spectrum in spectra], axis=0), 2)
        for channel, spectrum in enumerate(spectra):
            if np.count_nonzero(spectrum.power > _LEAK * loudest) < _MIN_FRAMES:
                continue
            # A recorder with six microphones is labelled 5.1 too, so its place proves nothing.
            may_be_effects = channel == _EFFECTS and len(view) >= _MIN_SURROUND_CHANNELS
            if (
                may_be_effects
                and channel not in self._sounding
                and not heard_frames(view[channel]).any()
            ):
                continue
            self._sounding.add(channel)
            for other in range(channel):
                if (channel, other) not in self._differing:
                    self._compare((channel, other), spectrum, spectra[other])

    def _compare(self, pair: tuple[int, int], own: _Spectrum, other: _Spectrum) -> None:
        is_shared = (own.power > 0) & (other.power > 0)
        gain = 0.0
        if is_shared.sum() >= _MIN_FRAMES:
            gain = float(np.median(own.bands[is_shared].sum(1) / other.bands[is_shared].sum(1)))
            gains = [*self._gains[pair], gain]
            self._gains[pair] = [min(gains), max(gains)]
            if max(gains) > _MAX_GAIN_CHANGE * min(gains):
                self._differing.add(pair)
        unexplained = (own.events - _TOLERANCE * gain * other.bands).clip(0).sum(1)
        is_own = (own.power > _LEAK * own.power.max()) & (unexplained > _MIN_OWN_SHARE * own.power)
        if is_own.sum() >= _MIN_FRAMES:
            self._differing.add(pair)


def _spectra(view: Samples) -> list[_Spectrum]:
    window = np.hanning(FRAME_SAMPLES).astype(np.float32)
    bins = np.fft.rfft(framed(view - view.mean(1, keepdims=True)) * window)[..., :-1]
    power = (bins.real**2 + bins.imag**2) * np.float32(2 / (FRAME_SAMPLES * (window @ window)))
    everything = power.reshape(*power.shape[:2], -1, _BINS_PER_BAND).sum(3)
    is_sounding = everything.sum((0, 2)) > _SILENT  # a gap says nothing of a channel's noise
    spectra = []
    for channel in everything:
        bands = channel[:, _LOW_BANDS:]
        ordered = np.sort(bands[is_sounding] if is_sounding.any() else bands, axis=0)
        events = bands * (bands > _OVER_NOISE * ordered[len(ordered) // 10])
        least = np.maximum(_MIN_SHARE_OF_BANDS * bands.sum(1), _MIN_SHARE_OF_ALL * channel.sum(1))
        total = events.sum(1)
        spectra.append(_Spectrum(bands, events, total * (total > least + _SILENT)))
    return spectra
