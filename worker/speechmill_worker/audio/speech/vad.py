"""Silero VAD: how likely each 32 ms frame is to hold speech."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech import silero

FRAME_SAMPLES = 512
_CONTEXT_SAMPLES = 64
_FRAMES_PER_CALL = 256
_USUAL_DEVIATION = 0.05
SPEECH = 0.5  # probability from which a frame surely is speech
MIN_SPEECH_FRAMES = 3


class SpeechDetector:
    """Serves any number of threads: each stream carries its own state."""

    def __init__(self) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        providers = ["CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(silero.GRAPH_FILE, options, providers)
        self._weights = silero.weights()

    def score(self, blocks: Iterable[Samples]) -> Iterator[tuple[Samples, Samples]]:
        """Yield the audio again with one probability a frame. Only the last frame can be short."""
        hidden = cell = np.zeros((1, 1, silero.STATE_SIZE), np.float32)
        context = np.zeros(_CONTEXT_SAMPLES, np.float32)
        for audio in _regroup(blocks, _FRAMES_PER_CALL * FRAME_SAMPLES):
            padded = np.pad(np.concatenate([context, audio]), (0, -len(audio) % FRAME_SAMPLES))
            context = padded[-_CONTEXT_SAMPLES:]
            frames = sliding_window_view(padded, _CONTEXT_SAMPLES + FRAME_SAMPLES)[::FRAME_SAMPLES]
            mirrored = np.pad(frames, ((0, 0), (0, _CONTEXT_SAMPLES)), "reflect")
            steps = sliding_window_view(mirrored, silero.FFT_SIZE, 1)[:, :: silero.STEP_SAMPLES]
            inputs = {"steps": steps.copy(), "h": hidden, "c": cell}
            probabilities, hidden, cell = self._session.run(None, inputs | self._weights)
            yield audio, probabilities.ravel()


def _regroup(blocks: Iterable[Samples], size: int) -> Iterator[Samples]:
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield held


def heard_frames(audio: Samples, threshold: float = SPEECH) -> NDArray[np.bool_]:
    """Which frames of a few seconds of audio are speech, whatever its level and offset."""
    audio = audio - audio.mean()
    audio *= _USUAL_DEVIATION / max(float(audio.std()), 1e-6)
    frames = np.concatenate([scores for _, scores in _shared().score([audio])]) >= threshold
    return frames if frames.sum() >= MIN_SPEECH_FRAMES else np.zeros_like(frames)


@cache
def _shared() -> SpeechDetector:
    return SpeechDetector()
