"""Speak pieces with Piper voices."""

import threading
import time
from collections import OrderedDict

import numpy as np

from speechmill_models.engine.request import Usage
from speechmill_models.families.espeak.phonemiser import runs_of
from speechmill_models.families.espeak.threads import SpeakingThreads
from speechmill_models.families.piper.files import VoiceFiles
from speechmill_models.families.piper.graph import Graph
from speechmill_models.families.piper.voice import PiperVoice
from speechmill_models.synthesis import Part, SynthesisRequest, SynthesisResult

_MAX_VOICES = 3
_MAX_PHONEMES = 450  # in one run, whose memory grows with them
_SPEEDS = (0.7, 1.3)  # beyond these, stretching the audio is clearer


class Piper(SpeakingThreads):
    def __init__(self, num_threads: int) -> None:
        super().__init__(num_threads)
        self._graphs: OrderedDict[VoiceFiles, Graph] = OrderedDict()
        self._loading = threading.Lock()

    def _speak(self, request: SynthesisRequest) -> SynthesisResult:
        return _speak(request, self._graph(request.voice.files))

    def _graph(self, files: VoiceFiles) -> Graph:
        if graph := self._loaded(files):
            return graph
        with self._loading:
            graph = self._loaded(files) or Graph(files)
            with self._lock:
                self._graphs[files] = graph
                if len(self._graphs) > _MAX_VOICES:
                    self._graphs.popitem(last=False)
            return graph

    def _loaded(self, files: VoiceFiles) -> Graph | None:
        with self._lock:
            if files in self._graphs:
                self._graphs.move_to_end(files)
            return self._graphs.get(files)


def _speak(request: SynthesisRequest, graph: Graph) -> SynthesisResult:
    voice: PiperVoice = request.voice
    config, temperature = voice.phonemiser.config, request.sampling.temperature
    scales = (
        config.noise_scale * temperature,
        config.length_scale,
        config.noise_w_scale * min(temperature, 2),  # lengths grow exponentially with it
    )
    speed = min(max(request.speed, _SPEEDS[0]), _SPEEDS[1]) if graph.has_speed else 1.0
    random = np.random.default_rng(request.sampling.seed % 2**64)
    started = time.perf_counter()
    phonemes = voice.phonemiser.phonemes(request.text)
    usage = Usage(prompt_tokens=len(phonemes), prefill_seconds=time.perf_counter() - started)
    runs = [
        graph.run(voice.phonemiser.ids(run), voice.speaker_id, scales, speed, random)
        for run in runs_of(phonemes, _MAX_PHONEMES)
    ]
    audio = np.concatenate([np.zeros(0, np.float32), *runs])
    usage.completion_tokens = len(audio) // config.hop_length
    usage.decode_seconds = time.perf_counter() - started - usage.prefill_seconds
    parts = [Part(request.text, len(audio))]
    left_out = voice.phonemiser.mispronounced(request.text, phonemes)
    return SynthesisResult(audio, config.sample_rate, parts, usage, speed, left_out=left_out)
