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
from speechmill_worker.transcription.passages import SURE_PROBABILITY, UNSURE_PROBABILITY
from speechmill_worker.transcription.readers.asking import Asking, ModelReader, Reader
from speechmill_worker.transcription.readers.generative import GenerativeReader
from speechmill_worker.transcription.readers.transducer import TransducerReader
from speechmill_worker.transcription.reading import Reading
from speechmill_worker.transcription.seams import drop_trail

# Parakeet writes a language that it lacks as confident nonsense in a close one, so the detector
# must be very sure. English has no close neighbour, so there the text can be a second witness.
_DETECTOR_PROBABILITY, _ARBITER_PROBABILITY = 0.95, 0.8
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
        yield from transducer.read(window, reading.language)
        return

    arbiter = _Detector(reading, options, models.arbiter)
    heard, parts = yield from _Detector(reading, options, models.detector).detect(window)
    is_english = len(parts) == 1 and heard.language == "en"
    least = _DETECTOR_PROBABILITY if heard.language in LANGUAGES else SURE_PROBABILITY
    if len(parts) > 1 or not (is_english or heard.language_probability >= least):
        heard, parts = yield from arbiter.detect(window)
    reading.language, reading.language_probability = heard.language, heard.language_probability
    if len(parts) > 1:
        for part in parts:
            own, _ = yield from arbiter.detect(part, in_passages=False)
            yield from _read_passage(part, own, heard.language, transducer, general)
    elif is_english or _is_for_transducer(heard):
        reading.language_probability = max(heard.language_probability, UNSURE_PROBABILITY)
        yield from transducer.read(window, heard.language, probability=heard.language_probability)
    else:
        yield from general.read(window)


def _read_passage(
    part: Window,
    heard: RecognitionResult,
    expected: str,
    transducer: TransducerReader,
    general: GenerativeReader,
) -> Asking[None]:
    """Of a window in several languages, of which `expected` is the main one."""
    is_usual = heard.language == expected
    is_long = part.speech_seconds() >= passages.MIN_SECONDS
    is_sure = is_long and heard.language_probability >= SURE_PROBABILITY
    if not (_is_for_transducer(heard) and (is_usual or is_sure)):
        yield from general.read_passage(part, expected)
        return
    general.reading.language = heard.language
    if not is_usual:
        general.reading.language_probability = 1.0  # no one language would do for it
    yield from transducer.read(part, heard.language)


def _is_for_transducer(heard: RecognitionResult) -> bool:
    return heard.language in LANGUAGES and heard.language_probability >= _ARBITER_PROBABILITY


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
