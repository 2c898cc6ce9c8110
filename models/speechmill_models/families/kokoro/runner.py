"""Speak pieces with Kokoro."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechmill_models.engine.request import Usage
from speechmill_models.errors import ModelError
from speechmill_models.families.espeak.graphs import session_of
from speechmill_models.families.espeak.phonemiser import runs_of
from speechmill_models.families.espeak.threads import SpeakingThreads
from speechmill_models.families.kokoro.fourier import rewrite_convolutions
from speechmill_models.families.kokoro.voice import MAX_PHONEMES, KokoroVoice
from speechmill_models.synthesis import Part, SynthesisRequest, SynthesisResult

RATE = 24_000
_SAMPLES_PER_FRAME = 600
_SPEEDS = (0.7, 1.3)  # beyond these, stretching the audio is clearer
_QUIET = 10 ** (-50 / 20)  # of the peak
_LEAD, _TAIL = RATE // 20, RATE // 5  # of the silence around a run, which is what is kept


class Kokoro(SpeakingThreads):
    def __init__(self, model: Path, num_threads: int) -> None:
        self._session = _load(model)
        super().__init__(num_threads)

    def _speak(self, request: SynthesisRequest) -> SynthesisResult:
        voice: KokoroVoice = request.voice
        speed, started = min(max(request.speed, _SPEEDS[0]), _SPEEDS[1]), time.perf_counter()
        phonemes = voice.phonemiser.phonemes(request.text)
        usage = Usage(prompt_tokens=len(phonemes), prefill_seconds=time.perf_counter() - started)
        runs = (voice.phonemiser.ids("".join(run)) for run in runs_of(phonemes, MAX_PHONEMES))
        sounds = [self._run(ids, voice, speed) for ids in runs if ids]
        audio = np.concatenate([np.zeros(0, np.float32), *sounds])
        usage.completion_tokens = len(audio) // _SAMPLES_PER_FRAME
        usage.decode_seconds = time.perf_counter() - started - usage.prefill_seconds
        left_out = voice.phonemiser.mispronounced(request.text, phonemes)
        parts = [Part(request.text, len(audio))]
        return SynthesisResult(audio, RATE, parts, usage, speed, left_out=left_out)

    def _run(self, ids: list[int], voice: KokoroVoice, speed: float) -> NDArray[np.float32]:
        feeds = {
            "input_ids": np.array([[0, *ids, 0]], np.int64),
            "style": voice.styles[len(ids) - 1],
            "speed": np.array([speed], np.float32),
        }
        audio: NDArray[np.float32] = self._session.run(None, feeds)[0].reshape(-1)
        loud = np.flatnonzero(np.abs(audio) > _QUIET * np.abs(audio).max())
        return audio[max(0, loud[0] - _LEAD) : loud[-1] + _TAIL] if len(loud) else audio


def _load(path: Path) -> Any:
    import onnx

    try:
        model = onnx.load(path)
        if missing := {"input_ids", "style", "speed"} - {each.name for each in model.graph.input}:
            raise ValueError(f"it has no input named {min(missing)}")
        rewrite_convolutions(model.graph)
        serialised = model.SerializeToString()
        del model
        return session_of(serialised)
    except Exception as error:  # protobuf and ONNX Runtime have no common base for theirs
        raise ModelError(f"cannot load {path} as Kokoro: {error}") from error
