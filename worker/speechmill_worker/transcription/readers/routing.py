"""Give a window to the reader for its model, and under auto to the model for its language."""

from dataclasses import dataclass

from speechmill.transcript.options import Options
from speechmill_models.families.parakeet.config import LANGUAGES
from speechmill_models.recognition import (
    UNKNOWN_LANGUAGE,
    Capabilities,
    RecognitionRequest,
    RecognitionResult,
)
from speechmill_worker.audio.speech.windows import Window
from speechmill_worker.catalog.auto import AutoModels
from speechmill_worker.transcription import passages
from speechmill_worker.transcription.readers.asking import Asking, ModelReader, Reader
from speechmill_worker.transcription.readers.generative import GenerativeReader
from speechmill_worker.transcription.readers.transducer import TransducerReader
from speechmill_worker.transcription.reading import Reading
from speechmill_worker.transcription.seams import drop_trail

# Parakeet writes a language that it lacks as confident nonsense in a close one, so the detector
# must be very sure. English has no close neighbour, and there the text is a second witness.
_SURE_OF_ENGLISH, _SURE_OF_OTHERS = 0.5, 0.95
_TINY_CODES = {"yue": "zh"}  # only the largest Whispers tell these apart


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
    return reading


def _read_by_language(
    window: Window, models: AutoModels, general: GenerativeReader
) -> Asking[None]:
    reading, options = general.reading, general.options
    transducer = TransducerReader(reading, options, models.transducer, general)
    if options.sole_language:
        reading.language = options.sole_language
        return (yield from transducer.read(window, reading.language))

    arbiter = _Detector(reading, options, models.arbiter)
    heard, parts = yield from _Detector(reading, options, models.detector).detect(window)
    least = _SURE_OF_ENGLISH if heard.language == "en" else _SURE_OF_OTHERS
    is_foreign = heard.language not in LANGUAGES
    least = passages.SURE_PROBABILITY if is_foreign else least
    if len(parts) > 1 or heard.language_probability < least:
        heard, parts = yield from arbiter.detect(window)
    if len(parts) == 1 and not _is_for_transducer(heard, passages.UNSURE_PROBABILITY):
        return (yield from general.read(window))

    reading.language, reading.language_probability = heard.language, heard.language_probability
    for part in parts:
        own = heard if len(parts) == 1 else (yield from arbiter.detect(part, in_passages=False))[0]
        if own.language == heard.language:
            is_clear = _is_for_transducer(own, passages.UNSURE_PROBABILITY)
        else:
            is_long = part.speech_seconds() >= passages.MIN_SECONDS
            is_clear = is_long and _is_for_transducer(own, passages.SURE_PROBABILITY)
        if not is_clear:
            yield from general.read_passage(part, heard.language)
            continue
        reading.language = own.language
        if own.language != heard.language:
            reading.language_probability = 1.0  # no one language would do for it
        is_sure = own.language_probability >= passages.SURE_PROBABILITY
        yield from transducer.read(part, own.language, is_sure=is_sure)
    return None


def _is_for_transducer(heard: RecognitionResult, least: float) -> bool:
    return heard.language in LANGUAGES and heard.language_probability >= least


@dataclass
class _Detector(ModelReader):
    def detect(
        self, window: Window, *, in_passages: bool = True
    ) -> Asking[tuple[RecognitionResult, list[Window]]]:
        """The window's language, and the window cut wherever that seems to change."""
        stretches = passages.stretches(window) if in_passages else ()
        request = RecognitionRequest(
            window.audio,
            candidates=tuple(_TINY_CODES.get(code, code) for code in self.options.languages),
            stretches=stretches,
            detects_only=True,
            thin_padding=not self.options.whole_padding,
        )
        heard = yield from self._ask(request)
        return heard, passages.by_language(window, stretches, heard.stretch_languages)
