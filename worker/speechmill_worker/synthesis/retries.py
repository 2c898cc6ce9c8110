"""Speak one piece: ask the model, check what it gave, and ask again where that falls short.

Each piece is a generator that yields futures and is sent their results, so one thread can keep
many pieces in the engines at once.
"""

from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from speechmill.transcript.document import Usage
from speechmill.transcript.options import Options, SpeechOptions, digest
from speechmill.transcript.speech import SAMPLE_RATE, Phrase, Sentence, byte_at
from speechmill_models import recognition
from speechmill_models.engine.request import Sampling
from speechmill_models.synthesis import SynthesisRequest, SynthesisResult, Voice
from speechmill_worker.audio.conversion import as_pcm, convert
from speechmill_worker.audio.speech.windows import cut_windows
from speechmill_worker.context import JobContext
from speechmill_worker.synthesis.loudness import levelled
from speechmill_worker.synthesis.matching import matches, similarity
from speechmill_worker.synthesis.pieces import Piece
from speechmill_worker.transcription.recognizer import LoadedRecognizer

MAX_TAKES = 3
TAKE_FAULTS = ("mismatch", "token_limit")
_PACES = (1, 0.95, 1.05)
_PAUSE_SECONDS = {"clause": 0.05, "sentence": 0.25, "paragraph": 0.7, "chapter": 2, "end": 0.05}
_SAMPLES_PER_MILLISECOND = SAMPLE_RATE // 1000
_SILENT_PEAK = 1e-3
_MAX_NAMED = 10

_T = TypeVar("_T")
Waiting = Generator[Future[Any], Any, _T]


@dataclass(frozen=True)
class Sound:
    """Of one piece. Its times count from its own start."""

    samples: bytes
    sentence: Sentence
    faults: dict[str, str]  # warnings, by their code
    usage: Usage


@dataclass(frozen=True)
class _Take:
    result: SynthesisResult
    faults: dict[str, str]  # warnings, by their code
    heard: str | None
    confidence: float


@dataclass(frozen=True)
class Retries:
    voice: Voice
    options: SpeechOptions
    submit: Callable[[SynthesisRequest], Future[SynthesisResult]]
    listener: LoadedRecognizer | None  # if the pieces are verified
    job: JobContext

    def speak(self, piece: Piece, earlier: Callable[[str], Sound | None]) -> Waiting[Sound]:
        """With the pause after it. `earlier` gives the sound of words that were spoken before."""
        words, language = piece.script.text, self.voice.language or recognition.UNKNOWN_LANGUAGE
        blank = Sentence(
            start=0, end=0, text="", language=language, confidence=1, sentence=0, takes=0
        )
        sound = Sound(b"", blank, {}, Usage())
        if words:
            sound = earlier(words) or (yield from self._make(piece, blank))
            pause = byte_at(round(_PAUSE_SECONDS[piece.boundary] / self.options.speed, 3))
            sound = replace(sound, samples=sound.samples + bytes(pause))
        left_out = piece.script.left_out
        faults = {"unspoken": f"the voice cannot speak {named(left_out)}"} if left_out else {}
        subtitle = "" if piece.subtitle == piece.text else piece.subtitle
        own = {
            "text": piece.text,
            "subtitle": subtitle,
            "spoken": words,
            "sentence": piece.sentence,
        }
        sentence = sound.sentence.model_copy(update=own)
        return replace(sound, sentence=sentence, faults=faults | sound.faults)

    def _make(self, piece: Piece, sentence: Sentence) -> Waiting[Sound]:
        takes: list[_Take] = []
        while not takes or (takes[-1].faults and len(takes) < MAX_TAKES):
            sampling = self._sampling(piece, len(takes))
            request = SynthesisRequest(
                self.voice, piece.script.text, sampling, self._speed(len(takes))
            )
            takes.append((yield from self._judge(piece, (yield self.submit(request)))))
        best = max(takes, key=lambda take: (not take.faults, take.confidence, -len(take.faults)))

        result, speed = best.result, self.options.speed
        audio = convert(result.audio, result.sample_rate, SAMPLE_RATE, speed / result.speed)
        audio = np.pad(levelled(audio), (0, -len(audio) % _SAMPLES_PER_MILLISECOND))
        sentence.end, sentence.takes = len(audio) // _SAMPLES_PER_MILLISECOND / 1000, len(takes)
        sentence.heard, sentence.confidence = best.heard, round(best.confidence, 3)
        sentence.phrases = _phrases(result, sentence.end)
        usage = sum((Usage(**asdict(take.result.usage)) for take in takes), Usage())
        return Sound(as_pcm(audio), sentence, best.faults, usage)

    def _speed(self, take: int) -> float:
        """A voice without noise gives another take only at another pace, which is then undone."""
        return self.options.speed * (1 if self.voice.sampling.temperature else _PACES[take])

    def _sampling(self, piece: Piece, take: int) -> Sampling:
        """A piece's seed does not depend on its place, so it sounds the same after an edit."""
        chosen = self.options.model_dump(
            include={"temperature", "top_k", "top_p"}, exclude_none=True
        )
        if take and (chosen.get("temperature") == 0 or chosen.get("top_k") == 1):
            chosen = {}  # or it would make the same mistake
        seed = int(digest(self.options.seed, piece.script.text, take)[:15], 16)
        return replace(self.voice.sampling, seed=seed, **chosen)

    def _judge(self, piece: Piece, result: SynthesisResult) -> Waiting[_Take]:
        faults: dict[str, str] = {}
        if not np.isfinite(result.audio).all():
            raise FloatingPointError("the model's audio is not finite; try a wider precision")
        if result.hit_token_limit:
            faults["token_limit"] = "the model did not end, so this may be cut off or run on"
        if result.left_out:
            faults["mismatch"] = f"the model passed over {named(result.left_out)}"
        if np.abs(result.audio).max(initial=0) < _SILENT_PEAK:
            return _Take(result, faults | {"mismatch": "the model gave only silence"}, None, 0)
        if not self.listener:
            return _Take(result, faults, None, 1)
        heard, language = yield from self._hear(self.listener, result)
        # What the voice cannot speak has its own warning, and no other take would have it.
        wordings = [piece.script.text] if piece.script.left_out else piece.wordings
        if not any(matches(written, heard, language) for written in wordings):
            faults["mismatch"] = f"it was heard as {heard!r}" if heard else "no words were heard"
        return _Take(result, faults, heard, max(similarity(w, heard, language) for w in wordings))

    def _hear(
        self, listener: LoadedRecognizer, result: SynthesisResult
    ) -> Waiting[tuple[str, str]]:
        """With no prompt: told what to expect, a recogniser hears it whether it is there or not."""
        audio = convert(result.audio, result.sample_rate, recognition.SAMPLE_RATE)
        # A single short word is easily taken for no speech, so every frame counts as some.
        scored = ((a, np.ones_like(scores)) for a, scores in listener.detector.score([audio]))
        language, options = self.voice.language, Options(language=self.voice.language)
        texts: list[str] = []
        for window in cut_windows(scored, 0, listener.capabilities.max_seconds):
            reader = listener.read(window, options)
            try:
                ask = next(reader)
                while True:
                    ask = reader.send((yield listener.submit(self.job, ask)))
            except StopIteration as stop:
                texts += (segment.text for segment in stop.value.segments)
                language = language or stop.value.language
        return " ".join(" ".join(texts).split()), language or recognition.UNKNOWN_LANGUAGE


def named(words: tuple[str, ...]) -> str:
    distinct = list(dict.fromkeys(words))
    more = f" and {len(distinct) - _MAX_NAMED} more" if len(distinct) > _MAX_NAMED else ""
    return ", ".join(repr(word[:60]) for word in distinct[:_MAX_NAMED]) + more


def _phrases(result: SynthesisResult, seconds: float) -> list[Phrase]:
    if len(result.parts) < 2:
        return []
    starts = accumulate((part.num_samples for part in result.parts), initial=0)
    scale = seconds / max(1, len(result.audio))
    return [
        Phrase(text=part.text, start=round(start * scale, 3))
        for part, start in zip(result.parts, starts, strict=False)
    ]
