"""Cut a stream into windows of speech. A window is one unbroken stretch, so its times are exact."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechmill_models.whisper.config import SAMPLE_RATE, WINDOW_SAMPLES
from speechmill_worker.audio.mono import Samples
from speechmill_worker.audio.vad import FRAME_SAMPLES

FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE

_SPEECH = 0.5  # probability from which a frame surely is speech
_QUIET = 0.25  # probability under which it surely is not
_MAX_FRAMES = WINDOW_SAMPLES // FRAME_SAMPLES
_EARLIEST_CUT = _MAX_FRAMES * 2 // 3
_MIN_SPEECH_FRAMES = 3
_MARGIN_FRAMES = round(0.5 / FRAME_SECONDS)  # kept before and after speech
_LONG_PAUSE_FRAMES = round(3 / FRAME_SECONDS)  # ends a window, and is skipped
_FULL_PAUSE_FRAMES = round(0.6 / FRAME_SECONDS)  # as good a place to cut as any longer one


@dataclass(frozen=True, eq=False)
class Window:
    start_sample: int
    audio: Samples
    speech: NDArray[np.bool_]  # for each frame

    @property
    def end_sample(self) -> int:
        return self.start_sample + len(self.audio)

    @property
    def seconds(self) -> float:
        return len(self.audio) / SAMPLE_RATE

    @property
    def is_sparse(self) -> bool:
        """Whether the detector was sure of under a quarter of it, margins aside."""
        return 4 * int(self.speech.sum()) < len(self.speech) - 2 * _MARGIN_FRAMES

    def speech_seconds(self, start: float = 0, end: float = WINDOW_SAMPLES / SAMPLE_RATE) -> float:
        frames = self.speech[round(start / FRAME_SECONDS) : round(end / FRAME_SECONDS)]
        return int(frames.sum()) * FRAME_SECONDS

    def after(self, seconds: float) -> "Window":
        frame = round(seconds / FRAME_SECONDS)
        offset = frame * FRAME_SAMPLES
        return Window(self.start_sample + offset, self.audio[offset:], self.speech[frame:])


def cut_windows(scored: Iterable[tuple[Samples, Samples]]) -> Iterator[Window]:
    """Takes audio with its frames' probabilities, and holds little more than one window of it."""
    blocks = iter(scored)
    audio = probabilities = np.zeros(0, np.float32)
    start_sample, ended = 0, False
    while len(probabilities) or not ended:
        # With a full window in view, no decision depends on how the stream came in blocks.
        while len(probabilities) < _MAX_FRAMES + 1 and not ended:
            if block := next(blocks, None):
                audio = np.concatenate([audio, block[0]])
                probabilities = np.concatenate([probabilities, block[1]])
            else:
                ended = True
        count, is_window = _next_stretch(probabilities[: _MAX_FRAMES + 1], audio)
        speech = probabilities[:count] >= _SPEECH
        if is_window and speech.sum() >= _MIN_SPEECH_FRAMES:
            yield Window(start_sample, audio[: count * FRAME_SAMPLES].copy(), speech)
        start_sample += count * FRAME_SAMPLES
        audio, probabilities = audio[count * FRAME_SAMPLES :], probabilities[count:]


def _next_stretch(probabilities: Samples, audio: Samples) -> tuple[int, bool]:
    """How many frames the next stretch has, and whether it is a window or is skipped."""
    count = len(probabilities)
    is_last = count <= _MAX_FRAMES
    heard = np.flatnonzero(probabilities >= _QUIET)
    if not len(heard):
        return (count if is_last else count - _MARGIN_FRAMES), False
    if heard[0] > _MARGIN_FRAMES:
        return int(heard[0]) - _MARGIN_FRAMES, False

    # Each pause runs from the frame after one that was heard to the next that is.
    starts, ends = heard + 1, np.append(heard[1:], count)
    lengths = ends - starts
    if len(long := np.flatnonzero(lengths >= _LONG_PAUSE_FRAMES)):
        return int(starts[long[0]]) + _MARGIN_FRAMES, True
    if is_last:
        return min(count, int(starts[-1]) + _MARGIN_FRAMES), True

    cuts = starts + np.minimum(lengths // 2, _MARGIN_FRAMES)
    usable = (lengths > 0) & (cuts >= _EARLIEST_CUT) & (cuts <= _MAX_FRAMES)
    if usable.any():
        # A longer pause is more likely to end a sentence; a later one fills the window better.
        merit = np.minimum(lengths / _FULL_PAUSE_FRAMES, 1) + cuts / _MAX_FRAMES
        return int(cuts[usable][merit[usable].argmax()]), True
    frames = audio[_EARLIEST_CUT * FRAME_SAMPLES : _MAX_FRAMES * FRAME_SAMPLES]
    energy = np.square(frames).reshape(-1, FRAME_SAMPLES).sum(1)
    return _EARLIEST_CUT + 2 + int(np.convolve(energy, np.ones(4), "valid").argmin()), True
