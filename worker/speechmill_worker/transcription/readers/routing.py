"""Give a window to the reader for its model, and under auto to the model for its language."""

from dataclasses import dataclass

from speechmill.transcript.document import TranscriptWarning
from speechmill.transcript.options import Options
from speechmill_models.families.parakeet.config import LANGUAGES
from speechmill_models.recognition import (
    SAMPLE_RATE,
    UNKNOWN_LANGUAGE,
    Capabilities,
    RecognitionRequest,
    RecognitionResult,
)
from speechmill_worker.audio.speech.windows import Window
from speechmill_worker.catalog.auto import AutoModels
from speechmill_worker.transcription import passages
from speechmill_worker.transcription.passages import SURE_PROBABILITY, UNSURE_PROBABILITY
from speechmill_worker.transcription.readers.asking import Asking, ModelReader, Reader
from speechmill_worker.transcription.readers.generative import GenerativeReader
from speechmill_worker.transcription.readers.transducer import TransducerReader
from speechmill_worker.transcription.reading import Reading
from speechmill_worker.transcription.seams import drop_trail

# Parakeet writes a language that it lacks as confident nonsense in a close one, so the detector
# must be very sure. English has no close neighbour, so there the text can be a second witness.
_DETECTOR_PROBABILITY, _ARBITER_PROBABILITY = 0.95, 0.8
_ENGLISH_PROBABILITY = 0.15


def read_window(
    window: Window, options: Options, model: str | AutoModels, capabilities: Capabilities
) -> Reader:
    """For auto, the capabilities are Whisper's."""
    reading = Reading(
        start_sample=window.own_samples.start,
        end_sample=window.own_samples.stop,
        speech_seconds=window.speech_seconds(),
        has_lead=window.lead_frames > 0,
    )
    if isinstance(model, AutoModels):
        model = model.sole_reader(options) or model
    if isinstance(model, AutoModels):
        general = GenerativeReader(reading, options, model.general, capabilities)
        yield from _read_by_language(window, model, general)
    elif capabilities.is_transducer:
        reading.language = options.sole_language or UNKNOWN_LANGUAGE
        yield from TransducerReader(reading, options, model).read(window, reading.language)
    else:
        reader = GenerativeReader(reading, options, model, capabilities)
        yield from reader.obey(window) if options.instruction else reader.read(window)
    if window.trail_frames:
        drop_trail(reading)
    reading.warnings += _overlap_warnings(window) if reading.segments else ()
    return reading


def _overlap_warnings(window: Window) -> list[TranscriptWarning]:
    """Every model follows one voice, and gives no sign that it has left out another."""
    message = "two people seem to talk at once here, so the words of one may be missing"
    own, offset = window.own_samples, window.start_sample / SAMPLE_RATE
    spans = (
        (max(offset + start, own.start / SAMPLE_RATE), min(offset + end, own.stop / SAMPLE_RATE))
        for start, end in window.overlaps
    )
    return [
        TranscriptWarning(code="overlap", message=message, start=round(start, 3), end=round(end, 3))
        for start, end in spans
        if start < end
    ]


def _read_by_language(
    window: Window, models: AutoModels, general: GenerativeReader
) -> Asking[None]:
    reading, options = general.reading, general.options
    transducer = TransducerReader(reading, options, models.transducer, general)
    if options.sole_language:
        reading.language = options.sole_language
        yield from transducer.read(window, reading.language)
        return

    arbiter = _Detector(reading, options, models.arbiter)
    heard, parts = yield from _Detector(reading, options, models.detector).detect(window)
    least = _DETECTOR_PROBABILITY if heard.language in LANGUAGES else SURE_PROBABILITY
    if len(parts) > 1 or not (_may_be_english(heard) or heard.language_probability >= least):
        heard, parts = yield from arbiter.detect(window)
    reading.language, reading.language_probability = heard.language, heard.language_probability
    if len(parts) == 1:
        if not (yield from _try_transducer(transducer, window, heard)):
            yield from general.read(window)
        return
    for part in parts:
        own, _ = yield from arbiter.detect(part, in_passages=False)
        is_long = part.speech_seconds() >= passages.MIN_SECONDS
        is_change = is_long and own.language_probability >= SURE_PROBABILITY
        is_expected = heard.language == ("en" if _may_be_english(own) else own.language)
        if not ((is_change or is_expected) and (yield from _try_transducer(transducer, part, own))):
            yield from general.read_passage(part, heard.language)
        elif not is_expected:
            reading.language_probability = 1.0  # no one language would do for it


def _try_transducer(
    transducer: TransducerReader, part: Window, heard: RecognitionResult
) -> Asking[bool]:
    if _may_be_english(heard):
        language, probability = "en", heard.languages["en"]
    elif heard.language in LANGUAGES and heard.language_probability >= _ARBITER_PROBABILITY:
        language, probability = heard.language, heard.language_probability
    else:
        return False
    if is_read := (yield from transducer.read_if_in(part, language, probability)):
        reading = transducer.reading
        reading.language = reading.segments[-1].language if reading.segments else language
        reading.language_probability = max(reading.language_probability, UNSURE_PROBABILITY)
    return is_read


def _may_be_english(heard: RecognitionResult) -> bool:
    """An accent makes detectors unsure."""
    is_open = heard.language == "en" or heard.language_probability < UNSURE_PROBABILITY
    return is_open and heard.languages.get("en", 0) >= _ENGLISH_PROBABILITY


@dataclass
class _Detector(ModelReader):
    def detect(
        self, window: Window, *, in_passages: bool = True
    ) -> Asking[tuple[RecognitionResult, list[Window]]]:
        """The window's language, and the window cut wherever that seems to change."""
        stretches = passages.stretches(window) if in_passages else ()
        request = RecognitionRequest(
            window.audio,
            candidates=self.options.languages,
            stretches=stretches,
            detects_only=True,
            thin_padding=not self.options.whole_padding,
        )
        heard = yield from self._ask(request)
        return heard, passages.by_language(window, stretches, heard.stretch_languages)
