"""Read with Parakeet. It cannot loop, but it may pass over speech or write another language."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from speechmill_models.recognition import UNKNOWN_LANGUAGE, Span, TimedWord
from speechmill_models.words import letters
from speechmill_worker.audio.speech.silences import Shortened
from speechmill_worker.audio.speech.windows import FRAME_SECONDS, Window
from speechmill_worker.transcription.passages import SURE_PROBABILITY, UNSURE_PROBABILITY
from speechmill_worker.transcription.readers.asking import Asking, ModelReader
from speechmill_worker.transcription.readers.faults import Fault, fault_of_no_text
from speechmill_worker.transcription.readers.generative import GenerativeReader
from speechmill_worker.transcription.readers.text_language import can_tell, other_language
from speechmill_worker.transcription.timing import segment_of, sentences

# It is surer of itself than Whisper is at the same rate of errors. This puts both on one scale.
_LOGPROB_SCALE = 2.0
_MIN_CONFIDENCE, _CLEAR_CONFIDENCE = 0.5, 0.8
_MIN_GAP_SECONDS = 1.5  # of speech between two words, to be worth another request
_MAX_FEW_WORDS, _MIN_WORD_SECONDS = 2, 0.3
_PAUSE_SECONDS = 1.0  # ends a segment, even within a sentence
_MAX_SEGMENT_SECONDS = 12


@dataclass
class TransducerReader(ModelReader):
    fallback: GenerativeReader | None = None

    def read(self, part: Window, language: str, *, is_gap: bool = False) -> Asking[None]:
        """In a language that is settled."""
        words = yield from self._words(part, language)
        yield from self._read(
            part, language, words, _other_language(words, language), is_gap=is_gap
        )

    def read_if_in(self, part: Window, language: str, probability: float) -> Asking[bool]:
        """Only if the text bears it out. The less likely the language, the clearer it must be."""
        words = yield from self._words(part, language)
        confidence = _confidence(words)
        least = SURE_PROBABILITY if confidence < _MIN_CONFIDENCE else UNSURE_PROBABILITY
        is_clear = confidence >= _CLEAR_CONFIDENCE and can_tell("".join(w.text for w in words))
        if not (probability >= least or is_clear) or _other_language(words, language):
            return False
        yield from self._read(part, language, words, None)
        return True

    def _read(
        self,
        part: Window,
        language: str,
        words: Sequence[TimedWord],
        other: str | None,
        *,
        is_gap: bool = False,
    ) -> Asking[None]:
        """`other` is the language that the words are in instead, if there is one."""
        confidence = _confidence(words)
        is_doubtful = confidence < _MIN_CONFIDENCE
        is_faint = part.is_sparse or part.speech_seconds() < _MIN_WORD_SECONDS
        # It writes a filler for noise that has fooled the detector.
        signs_of_noise = (len(words) <= _MAX_FEW_WORDS) * (
            is_faint + (confidence < _CLEAR_CONFIDENCE)
        )
        if self.fallback and (not words or other or signs_of_noise):
            yield from self.fallback.read_expecting(part, language)
        elif not words or signs_of_noise == 2:
            self._skip(part, fault_of_no_text(part))
        elif not (is_doubtful and (yield from self._is_read_better(part, language, confidence))):
            yield from self._keep(part, language, list(_segmented(words)), is_gap=is_gap)
            if other:
                self._warn(part, "uncertain_language", f"this may be {other} or {language}")
            if is_doubtful:
                self._warn(part, *Fault.UNSURE.value)

    def _words(self, part: Window, language: str) -> Asking[list[TimedWord]]:
        heard = Shortened.of(part, keeps_all=self.options.whole_padding)
        result = yield from self._ask(replace(self._request(part, language), audio=heard.audio))
        return [
            TimedWord(word.text, *heard.in_window(word.start, word.end), word.probability)
            for span in result.spans
            if letters(span.text)
            for word in span.words
        ]

    def _is_read_better(self, part: Window, language: str, confidence: float) -> Asking[bool]:
        """Let the fallback read it, and keep that if it is surer or hears no speech."""
        if not self.fallback:
            return False
        reading, probability = self.reading, self.reading.language_probability
        before = list(reading.segments), list(reading.skipped), list(reading.warnings)
        yield from self.fallback.read_expecting(part, language)
        added = [segment.confidence for segment in reading.segments[len(before[0]) :]]
        is_noise = not added and len(reading.warnings) == len(before[2])
        if is_noise or fmean(added or [0]) > confidence:
            return True
        reading.segments, reading.skipped, reading.warnings = before
        reading.language_probability = probability
        return False

    def _keep(
        self, part: Window, language: str, spans: Sequence[Span], *, is_gap: bool
    ) -> Asking[None]:
        """It may pass over a whole passage of a long window, and yet read that when it is alone."""
        ends = [0.0, *(span.words[-1].end for span in spans)]
        starts = [*(span.words[0].start for span in spans), part.seconds]
        for start, end, span in zip(ends, starts, [*spans, None], strict=True):
            if part.speech_seconds(start, end) >= _MIN_GAP_SECONDS:
                gap = (part.split(int(end / FRAME_SECONDS))[0] if span else part).after(start)
                if not is_gap:
                    yield from self.read(gap, language, is_gap=True)
                elif self.fallback:
                    yield from self.fallback.read_expecting(gap, language)
                else:
                    self._skip(gap, Fault.UNREAD)
            if span:
                self._add(segment_of(span, part, language))
                self.reading.language = language


def _other_language(words: Sequence[TimedWord], language: str) -> str | None:
    """Of the whole text, or of one segment."""
    if not words or language == UNKNOWN_LANGUAGE:
        return None
    segments = [span.text for span in _segmented(words)]
    texts = dict.fromkeys(["".join(segments), *segments])
    return next(filter(None, (other_language(text, language) for text in texts)), None)


def _confidence(words: Sequence[TimedWord]) -> float:
    return math.exp(_logprob(words)) if words else 0


def _logprob(words: Sequence[TimedWord]) -> float:
    return _LOGPROB_SCALE * fmean(math.log(max(word.probability, 1e-6)) for word in words)


def _segmented(words: Sequence[TimedWord]) -> Iterator[Span]:
    for sentence in sentences(Span(0, None, "", 0, tuple(words))):
        for run in _runs(sentence.words):
            text = "".join(word.text for word in run)
            yield replace(sentence, text=text, words=tuple(run), mean_logprob=_logprob(run))


def _runs(words: Sequence[TimedWord]) -> list[Sequence[TimedWord]]:
    """Cut a sentence at each long pause, and a long one at a comma or a pause near its middle."""
    first, last = words[0].start, words[-1].end
    pauses = [later.start - word.end for word, later in pairwise(words)]
    if not pauses or (max(pauses) < _PAUSE_SECONDS and last - first <= _MAX_SEGMENT_SECONDS):
        return [words]

    def merit(n: int) -> float:
        off_centre = abs((words[n].end - first) / max(last - first, 1e-3) - 0.5)
        return pauses[n] + 0.5 * (not words[n].text[-1].isalnum()) - off_centre

    is_long = max(pauses) >= _PAUSE_SECONDS
    cut = 1 + max(range(len(pauses)), key=pauses.__getitem__ if is_long else merit)
    return [*_runs(words[:cut]), *_runs(words[cut:])]
