"""Speak pieces with Piper voices, one piece to a core."""

import itertools
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import Future
from queue import PriorityQueue

import numpy as np
from numpy.typing import NDArray

from speechmill_models.engine.request import Usage
from speechmill_models.errors import EngineClosedError, RequestError
from speechmill_models.families.piper.files import VoiceFiles
from speechmill_models.families.piper.graph import Graph
from speechmill_models.families.piper.voice import PiperVoice
from speechmill_models.synthesis import Part, SynthesisRequest, SynthesisResult

_MAX_VOICES = 3
_MAX_PHONEMES = 450  # in one run, whose memory grows with them
_SPEEDS = (0.7, 1.3)  # beyond these, stretching the audio is clearer
_LEVEL = 10 ** (-20 / 20)
_PEAK = 0.95

_Work = tuple[SynthesisRequest, Future[SynthesisResult]]


class Piper:
    def __init__(self, num_threads: int) -> None:
        self.num_slots = max(1, num_threads)
        self.num_steps = 0
        self._waiting: PriorityQueue[tuple[float, int, _Work | None]] = PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()
        self._is_closed = False
        self._graphs: OrderedDict[VoiceFiles, Graph] = OrderedDict()
        self._loading = threading.Lock()
        self._threads = [
            threading.Thread(target=self._serve, name=f"piper-{slot}", daemon=True)
            for slot in range(self.num_slots)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, request: SynthesisRequest, priority: int = 0) -> Future[SynthesisResult]:
        if not isinstance(request.voice, PiperVoice):
            raise RequestError("Piper speaks only with Piper voices")
        if not 0 < request.speed < math.inf:
            raise RequestError(f"speed must be above 0, not {request.speed}")
        future: Future[SynthesisResult] = Future()
        with self._lock:
            if self._is_closed:
                raise EngineClosedError("Piper has been closed")
            self._waiting.put((-priority, next(self._order), (request, future)))
        return future

    def close(self) -> None:
        """Waits for the pieces under way. Those that are waiting fail."""
        with self._lock:
            self._is_closed = True
            for _ in self._threads:
                self._waiting.put((math.inf, next(self._order), None))
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()
        self._graphs.clear()

    def _serve(self) -> None:
        while work := self._waiting.get()[2]:
            self._finish(*work)
            del work  # or an idle thread would keep the audio alive

    def _finish(self, request: SynthesisRequest, future: Future[SynthesisResult]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            if self._is_closed:
                raise EngineClosedError("Piper was closed before it spoke this piece")
            result = _speak(request, self._graph(request.voice.files))
        except Exception as error:
            future.set_exception(error)
        else:
            with self._lock:
                self.num_steps += 1
            future.set_result(result)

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
        for run in _runs(phonemes)
    ]
    audio = _levelled(np.concatenate([np.zeros(0, np.float32), *runs]))
    usage.completion_tokens = len(audio) // config.hop_length
    usage.decode_seconds = time.perf_counter() - started - usage.prefill_seconds
    parts = [Part(request.text, len(audio))]
    left_out = voice.phonemiser.mispronounced(request.text, phonemes)
    return SynthesisResult(audio, config.sample_rate, parts, usage, speed, left_out=left_out)


def _runs(phonemes: list[str]) -> Iterator[list[str]]:
    """One, unless the text is mostly of letters and signs that are said by their names."""
    start = 0
    while (num_left := len(phonemes) - start) > 0:
        end = start + math.ceil(num_left / math.ceil(num_left / _MAX_PHONEMES))
        if end < len(phonemes):
            end = next((at + 1 for at in range(end - 1, start, -1) if phonemes[at] == " "), end)
        yield phonemes[start:end]
        start = end


def _levelled(audio: NDArray[np.float32]) -> NDArray[np.float32]:
    """At one loudness, measured without the pauses."""
    frames = audio[: len(audio) // 512 * 512].reshape(-1, 512)
    powers = np.square(frames).mean(axis=1)
    if not powers.size or powers.max() < 1e-7:
        return audio
    level = math.sqrt(powers[powers > powers.mean() / 10].mean())
    return audio * np.float32(min(_LEVEL / level, _PEAK / np.abs(audio).max()))
