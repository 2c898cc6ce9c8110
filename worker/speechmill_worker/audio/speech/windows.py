"""Cut a stream into windows of speech. A window is one unbroken stretch, so its times are exact."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from speechmill_models.recognition import SAMPLE_RATE
from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES, MIN_SPEECH_FRAMES, SPEECH

FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE

_QUIET = 0.25  # probability under which a frame surely is no speech
_USUAL_SECONDS = 30  # a model that takes more gets it only where that saves a cut
_USUAL_FRAMES = int(_USUAL_SECONDS / FRAME_SECONDS)
_EARLIEST_CUT = _USUAL_FRAMES * 2 // 3
_MARGIN_FRAMES = round(0.5 / FRAME_SECONDS)  # kept before and after speech
_LONG_PAUSE_FRAMES = round(3 / FRAME_SECONDS)  # ends a window, and is skipped
_FULL_PAUSE_FRAMES = round(0.6 / FRAME_SECONDS)  # as good a place to cut as any longer one
_MIN_PAUSE_FRAMES = 3  # a shorter one may lie inside a word
OVERLAP_FRAMES = round(1.5 / FRAME_SECONDS)  # on each side of a cut that is in no pause


@dataclass(frozen=True, eq=False)
class Window:
    start_sample: int
    audio: Samples
    speech: NDArray[np.bool_]  # for each frame
    lead_frames: int = 0  # at its start, which belong to the window before
    trail_frames: int = 0
    overlaps: tuple[tuple[float, float], ...] = ()  # the seconds in it in which two people talk

    @property
    def end_sample(self) -> int:
        return self.start_sample + len(self.audio)

    @property
    def own_samples(self) -> range:
        """Without what it shares with its neighbours."""
        lead, trail = self.lead_frames * FRAME_SAMPLES, self.trail_frames * FRAME_SAMPLES
        return range(self.start_sample + lead, self.end_sample - trail)

    @property
    def seconds(self) -> float:
        return len(self.audio) / SAMPLE_RATE

    @property
    def is_sparse(self) -> bool:
        """Whether the detector was sure of under a quarter of it, margins aside."""
        return 4 * int(self.speech.sum()) < len(self.speech) - 2 * _MARGIN_FRAMES

    def speech_seconds(self, start: float = 0, end: float | None = None) -> float:
        last = None if end is None else round(end / FRAME_SECONDS)
        frames = self.speech[round(start / FRAME_SECONDS) : last]
        return int(frames.sum()) * FRAME_SECONDS

    def after(self, seconds: float) -> "Window":
        return self.split(round(seconds / FRAME_SECONDS))[1]

    def split(self, frame: int) -> "tuple[Window, Window]":
        offset = frame * FRAME_SAMPLES
        first = Window(self.start_sample, self.audio[:offset], self.speech[:frame])
        rest = self.start_sample + offset, self.audio[offset:], self.speech[frame:]
        return first, Window(*rest, trail_frames=self.trail_frames)

    def pauses(self) -> list[range]:
        """The frames of each pause that has speech on both sides."""
        heard = np.flatnonzero(self.speech).tolist()
        return [range(a + 1, b) for a, b in pairwise(heard) if b > a + 1]

    def halves(self) -> "tuple[Window, Window]":
        """Cut at the longest pause around the middle, or else at the quietest spot there."""
        count = len(self.speech)
        return self.split(self.middle_pause() or _quietest(self.audio, count // 4, count * 3 // 4))

    def middle_pause(self) -> int | None:
        pauses = [p for p in self.pauses() if 1 <= 4 * middle(p) / len(self.speech) <= 3]
        return middle(max(pauses, key=len)) if pauses else None


def middle(frames: range) -> int:
    return (frames.start + frames.stop) // 2


def cut_windows(
    scored: Iterable[tuple[Samples, Samples]],
    overlap_frames: int = OVERLAP_FRAMES,
    max_seconds: float = _USUAL_SECONDS,
) -> Iterator[Window]:
    """Takes audio with its frames' probabilities, and holds little more than one window of it."""
    blocks, most = iter(scored), int(max_seconds / FRAME_SECONDS)
    audio = probabilities = np.zeros(0, np.float32)
    start_sample, ended, lead = 0, False, 0
    while len(probabilities) or not ended:
        # With a full window in view, no decision depends on how the stream came in blocks.
        while len(probabilities) < most + 1 and not ended:
            if block := next(blocks, None):
                audio = np.concatenate([audio, block[0]])
                probabilities = np.concatenate([probabilities, block[1]])
            else:
                ended = True
        count, kind = _next_stretch(probabilities[: most + 1], audio, lead, most)
        trail = overlap_frames if kind == "unbroken" else 0
        speech = probabilities[: count + trail] >= SPEECH
        if kind != "skipped" and speech.sum() >= MIN_SPEECH_FRAMES:
            held = audio[: (count + trail) * FRAME_SAMPLES].copy()
            yield Window(start_sample, held, speech, lead, trail)
        count, lead = count - trail, trail
        start_sample += count * FRAME_SAMPLES
        audio, probabilities = audio[count * FRAME_SAMPLES :], probabilities[count:]


def _next_stretch(
    probabilities: Samples, audio: Samples, lead: int, most: int
) -> tuple[int, Literal["skipped", "whole", "unbroken"]]:
    """How many frames the next stretch has. An unbroken one ends in the middle of speech."""
    count = len(probabilities)
    is_last = count <= most
    heard = np.flatnonzero((probabilities >= _QUIET) | (np.arange(count) < lead))
    if not len(heard):
        return (count if is_last else count - _MARGIN_FRAMES), "skipped"
    if heard[0] > _MARGIN_FRAMES:
        return int(heard[0]) - _MARGIN_FRAMES, "skipped"

    # Each pause runs from the frame after one that was heard to the next that is.
    starts, ends = heard + 1, np.append(heard[1:], count)
    lengths = ends - starts
    if len(long := np.flatnonzero(lengths >= _LONG_PAUSE_FRAMES)):
        return int(starts[long[0]]) + _MARGIN_FRAMES, "whole"
    if is_last:
        return min(count, int(starts[-1]) + _MARGIN_FRAMES), "whole"

    cuts = starts + np.minimum(lengths // 2, _MARGIN_FRAMES)
    for limit in (_USUAL_FRAMES, most):
        usable = (lengths >= _MIN_PAUSE_FRAMES) & (cuts >= _EARLIEST_CUT) & (cuts <= limit)
        if usable.any():
            # A longer pause is more likely to end a sentence; a later one fills the window better.
            merit = np.minimum(lengths / _FULL_PAUSE_FRAMES, 1) + cuts / limit
            return int(cuts[usable][merit[usable].argmax()]), "whole"
    latest = most - OVERLAP_FRAMES
    return _quietest(audio, latest - 2 * OVERLAP_FRAMES, latest), "unbroken"


def _quietest(audio: Samples, low: int, high: int) -> int:
    frames = audio[low * FRAME_SAMPLES : high * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    return low + 2 + int(np.convolve(np.square(frames).sum(1), np.ones(4), "valid").argmin())
