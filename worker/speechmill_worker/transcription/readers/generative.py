"""Read with a model that writes freely, as Whisper does: it may loop, stop early or invent."""

from dataclasses import dataclass, replace

from speechmill_models.families.qwen3_asr import aligner
from speechmill_models.recognition import (
    SAMPLE_RATE,
    AlignmentRequest,
    Capabilities,
    RecognitionRequest,
    RecognitionResult,
    Span,
)
from speechmill_worker.audio.speech.windows import Window
from speechmill_worker.transcription import passages
from speechmill_worker.transcription.readers import faults
from speechmill_worker.transcription.readers.asking import Asking, ModelReader
from speechmill_worker.transcription.readers.faults import Fault
from speechmill_worker.transcription.timing import segment_of, sentences, untimed_segment

_RETRY_TEMPERATURES = (0.3, 0.7)
_MAX_REQUESTS = 80  # for one window
_MIN_HALVED_SECONDS = 3
_MOSTLY_PADDING_SECONDS = 15


def _is_close_call(result: RecognitionResult, window: Window) -> bool:
    """Whether thinning may have tipped the choice of language, which every retry would keep."""
    return (
        result.language_probability < passages.UNSURE_PROBABILITY
        and window.seconds < _MOSTLY_PADDING_SECONDS
        and not faults.is_not_speech(result, window)
    )


@dataclass
class GenerativeReader(ModelReader):
    capabilities: Capabilities

    def __post_init__(self) -> None:
        super().__post_init__()
        self.may_thin = self.capabilities.thins_padding and not self.options.whole_padding

    def obey(self, window: Window) -> Asking[None]:
        """The reply to an instruction need be nothing like the speech, so it is not checked."""
        request = self._prompted(window, self.options.sole_language, self.options.prompt)
        result = yield from self._ask(replace(request, max_tokens=None))
        self.reading.language = result.language
        self._add(*(untimed_segment(s, window, result.language) for s in result.spans))
        if not result.spans:
            self._skip(window, Fault.UNREAD)
        if result.hit_token_limit:
            self._warn(window, *Fault.CUT.value)

    def read(self, window: Window) -> Asking[None]:
        request = self._prompted(window, self.options.sole_language, self.options.prompt)
        stretches = () if request.language else passages.stretches(window)
        request = replace(request, stretches=stretches)
        result = yield from self._ask(request)
        if request.thin_padding and _is_close_call(result, window):
            self.may_thin = False
            result = yield from self._ask(replace(request, thin_padding=False))
        self.reading.language = result.language
        self.reading.language_probability = result.language_probability
        # Given two languages at once, the model leaves one out or translates it.
        parts = passages.by_language(window, stretches, result.stretch_languages)
        for part in parts:
            if len(parts) == 1:
                yield from self._read(part, result.language, self.options.prompt, result)
            else:
                yield from self.read_passage(part, result.language)

    def read_passage(self, part: Window, expected: str) -> Asking[None]:
        """Of a window in several languages, of which `expected` is the main one."""
        first = yield from self._own_language(part, expected)
        yield from self._read(part, first.language, self.options.prompt, first)
        if first.language != expected:
            self.reading.language_probability = 1.0  # no one language would do for it
        self.reading.language = first.language

    def read_expecting(self, part: Window, language: str) -> Asking[None]:
        """Told a language that is not spoken, it would translate. So only the user can tell it."""
        if self.options.sole_language:
            return self._read(part, language, self.options.prompt)
        return self.read_passage(part, language)

    def _own_language(self, part: Window, expected: str) -> Asking[RecognitionResult]:
        own = yield from self._ask(self._prompted(part, None, self.options.prompt))
        is_sure = own.language_probability >= passages.SURE_PROBABILITY
        if own.language == expected or (is_sure and part.speech_seconds() >= passages.MIN_SECONDS):
            return own
        again = yield from self._ask(self._prompted(part, expected, self.options.prompt))
        if own.language_probability < passages.UNSURE_PROBABILITY:
            return again
        self._warn(part, "uncertain_language", f"this may be {own.language} or {expected}")
        lead = faults.confidence(own, part) - faults.confidence(again, part)
        return own if lead > passages.CONFIDENCE_MARGIN else again

    def _read(
        self,
        part: Window,
        language: str,
        prompt: str | None,
        first: RecognitionResult | None = None,
    ) -> Asking[None]:
        """Whisper may stop early, at its token limit or before a last sentence. So it goes on."""
        while self.num_requests < _MAX_REQUESTS or first:
            request = self._prompted(part, language, prompt)
            result = first or (yield from self._ask(request))
            if prompt and (plain := (yield from self._instead_of_echo(request, result, part))):
                request, result, prompt = replace(request, prompt=None), plain, None
            if not (best := (yield from self._best(request, result, part))):
                for half in part.halves():
                    yield from self._read(half, language, None)
                return
            if (end := (yield from self._keep(part, *best))) is None:
                return
            part, first = part.after(end), None
        self._skip(part, Fault.UNREAD)

    def _keep(
        self, part: Window, result: RecognitionResult, fault: Fault | None
    ) -> Asking[float | None]:
        """Returns where speech begins that is still unread."""
        spans = faults.usable_spans(result)
        kept = faults.without_loops(spans, part) if fault == Fault.LOOP else spans
        if result.hit_token_limit and not self.capabilities.has_times:
            self._warn(part, *Fault.CUT.value)
        if not kept or faults.is_not_speech(result, part) or faults.is_guess(result, part):
            self._skip(part, fault and Fault.UNREAD)
            return None
        if self.capabilities.has_times:
            self._add(*(segment_of(span, part, result.language) for span in kept))
        else:
            yield from self._time(kept[0], part, result.language)
        if fault:
            self._warn(part, *fault.value)
        end = faults.unread_from(result, part)
        own = (self.reading.end_sample - part.start_sample) / SAMPLE_RATE  # the rest is the next's
        return end if end is not None and end < own else None

    def _time(self, span: Span, part: Window, language: str) -> Asking[None]:
        """The text is settled by now, so it is the same with and without word times."""
        if self.options.words and language in aligner.LANGUAGES:
            [timed] = (yield from self._ask(AlignmentRequest(part.audio, span))).spans
            self._add(*(segment_of(s, part, language) for s in sentences(timed)))
            return
        self._add(untimed_segment(span, part, language))
        if self.options.words:
            self._warn(part, "no_word_times", f"the aligner does not know the language {language}")

    def _instead_of_echo(
        self, request: RecognitionRequest, result: RecognitionResult, part: Window
    ) -> Asking[RecognitionResult | None]:
        """An answer without the prompt, if that shows that the prompt was given back unsaid."""
        assert request.prompt
        if not (alike := faults.like_prompt(result.spans, request.prompt)):
            return None
        plain = yield from self._ask(replace(request, prompt=None))
        heard = [] if faults.is_not_speech(plain, part) else plain.spans
        was_said = all(faults.is_confirmed(span, heard, request.prompt) for span in alike)
        return None if was_said else plain

    def _best(
        self, request: RecognitionRequest, result: RecognitionResult, part: Window
    ) -> Asking[tuple[RecognitionResult, Fault | None] | None]:
        """The first sound answer, or the best and its fault. None if halves would do better."""
        # Retries drop what could have caused the fault: the thinning, the prompt, the length.
        whole = replace(request, thin_padding=False, prompt=None)
        tries = (
            [request] if request.prompt is None and not request.thin_padding else [request, whole]
        )
        num_greedy, asked = len(tries), self.options.temperature
        for number, temperature in enumerate(_RETRY_TEMPERATURES, 2):
            sampling = self._sampling(part, max(temperature, asked), number)
            tries.append(replace(whole, sampling=sampling))

        answers: list[tuple[RecognitionResult, Fault]] = []  # those with text
        for number, each in enumerate(tries):
            is_stubborn = answers and all(fault != Fault.UNSURE for _, fault in answers)
            if is_stubborn and self._may_halve(part, is_last_resort=number >= num_greedy):
                return None
            result = (yield from self._ask(each)) if number else result
            fault = faults.find_fault(result, part, is_verbatim=not request.translate)
            # A model that writes no times has no other reason to give nothing at all.
            is_noise = faults.is_not_speech(result, part) or not (
                result.spans or self.capabilities.has_times
            )
            if not is_noise and faults.usable_spans(result):
                if fault is None:
                    return result, None
                answers.append((result, fault))
            elif number >= num_greedy and answers:
                continue  # a chance draw does not overrule text that was heard
            elif fault is None or (is_noise and number >= num_greedy - 1):
                # Sampling until noise yields a likely sentence is how text gets invented.
                return result, fault
        return min(
            answers,
            key=lambda a: (list(Fault).index(a[1]), -a[0].mean_logprob),
            default=(result, fault),
        )

    def _may_halve(self, part: Window, *, is_last_resort: bool) -> bool:
        if self.num_requests >= _MAX_REQUESTS // 2:  # or there would be none left for the rest
            return False
        is_worth = (
            is_last_resort and part.seconds >= _MIN_HALVED_SECONDS and bool(part.middle_pause())
        )
        return is_worth or part.seconds > faults.SHORT_SECONDS

    def _prompted(
        self, part: Window, language: str | None, prompt: str | None
    ) -> RecognitionRequest:
        return replace(
            self._request(part, language),
            candidates=self.options.languages,
            translate=self.options.task == "translate",
            prompt=prompt,
            instruction=self.options.instruction,
            thin_padding=self.may_thin,
        )
