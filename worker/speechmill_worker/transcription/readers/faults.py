"""What can be wrong with the model's answer for a stretch of audio."""

import math
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from enum import Enum
from itertools import pairwise

from speechmill_models.recognition import RecognitionResult, Span
from speechmill_models.words import letters
from speechmill_worker.audio.speech.windows import Window

# The first three are the thresholds of Whisper's own reference decoder.
_MAX_COMPRESSION_RATIO = 2.4
_MIN_MEAN_LOGPROB = -1.0
_NO_SPEECH_PROBABILITY = 0.6
_MIN_UNREAD_SECONDS = 1.0  # of speech without any text, to be worth another request
_MAX_UNREAD_SECONDS = 3.0  # of speech beyond what a span's text explains
_MAX_WORD_EXCESS_SECONDS = 1.4  # beyond what one word does; clean reading stays under 0.8
_MAX_LAST_EXCESS_SECONDS, _MAX_REPEAT_EXCESS_SECONDS = 1.0, 0.6
_SECONDS_PER_BYTE, _SECONDS_PER_DIGIT = 0.08, 0.25
_MIN_BYTES_PER_SECOND = 8  # of UTF-8: half of what ordinary speech gives
_MAX_LETTERS_PER_SECOND = 24  # twice what ordinary speech gives
_TIMESTAMP_ERROR_SECONDS = 0.5
_REPEAT = re.compile(r"(?:^| )((?:\S+ ){3,12})\1")
_INNER_LOOP = re.compile(r"(.{1,20}?)\1{9,}")
SHORT_SECONDS = 8  # in so little audio, the model's count of a repeated word can be believed


class Fault(Enum):
    UNSURE = "low_confidence", "the model was unsure of this text"
    UNREAD = "low_confidence", "speech was detected here, but some or all of it gave no text"
    LOOP = "repetition", "the model was stuck in a loop here; what it repeated is given once"
    CUT = "token_limit", "the model reached its limit of tokens here, so text may be missing"


def find_fault(
    result: RecognitionResult, part: Window, *, is_verbatim: bool = True
) -> Fault | None:
    spans = usable_spans(result)
    if is_not_speech(result, part) or not spans:
        return fault_of_no_text(part)
    if _may_loop(result, spans, part):
        return Fault.LOOP
    if result.hit_token_limit and spans[-1].end is None:
        return Fault.UNREAD
    if _leaves_out(spans, part) or is_guess(result, part):
        return Fault.UNREAD
    if is_verbatim and _skips_words(result, spans, part):  # a translation has no true word times
        return Fault.UNREAD
    in_padding = spans[-1].start >= part.seconds
    return Fault.UNSURE if in_padding or result.mean_logprob < _MIN_MEAN_LOGPROB else None


def fault_of_no_text(part: Window) -> Fault | None:
    return Fault.UNREAD if part.speech_seconds() >= _MIN_UNREAD_SECONDS else None


def confidence(result: RecognitionResult, part: Window) -> float:
    """0 for a loop, of which the model is always sure."""
    return 0 if find_fault(result, part) == Fault.LOOP else math.exp(result.mean_logprob)


def is_not_speech(result: RecognitionResult, part: Window) -> bool:
    """Real speech can show any one of these signs, so it takes two."""
    signs = (
        result.mean_logprob < _MIN_MEAN_LOGPROB,
        result.no_speech_probability > _NO_SPEECH_PROBABILITY,
        part.is_sparse,
    )
    return sum(signs) >= 2


def is_guess(result: RecognitionResult, part: Window) -> bool:
    """A few unlikely words for much sound: the model's answer to noise that fools the detector."""
    explained = len(result.text.encode()) / _MIN_BYTES_PER_SECOND
    is_thin = part.speech_seconds() - explained >= _MAX_WORD_EXCESS_SECONDS
    is_unlikely = result.mean_logprob < _MIN_MEAN_LOGPROB
    return is_thin and (is_unlikely or result.no_speech_probability > _NO_SPEECH_PROBABILITY)


def usable_spans(result: RecognitionResult) -> list[Span]:
    """The spans with words in them. One that the token limit cut off is left to the next part."""
    spans = [span for span in result.spans if letters(span.text)]
    if result.hit_token_limit and len(spans) > 1 and spans[-1].end is None:
        spans.pop()
    return spans


def unread_from(result: RecognitionResult, part: Window) -> float | None:
    """Where the answer ends, if enough speech follows to be worth another request."""
    end = usable_spans(result)[-1].end
    # An opening timestamp after the closing one is the model's own word that more follows.
    least = 0.25 if result.stopped_early else _MIN_UNREAD_SECONDS
    return end if end is not None and part.speech_seconds(end) >= least else None


def _leaves_out(spans: Sequence[Span], part: Window) -> bool:
    """Speech after the last span's end does not count: it is read next."""
    for span in spans:
        explained = len(span.text.encode()) / _MIN_BYTES_PER_SECOND
        within = part.speech_seconds(span.start, span.end or part.seconds)
        if within - explained >= _MAX_UNREAD_SECONDS:
            return True
    return False


def _skips_words(result: RecognitionResult, spans: Sequence[Span], part: Window) -> bool:
    words = [word for span in spans for word in span.words]
    # The last word answers for all that nothing else will read, wherever the model closed it.
    last = spans[-1].end if part.trail_frames else unread_from(result, part)
    edges = [0, *(word.start for word in words[1:]), last or part.seconds]
    # The model gives a sentence once or twice, however often it is said.
    is_repeat = _REPEAT.search("".join(letters(word.text) + " " for word in words))
    for word, (start, end) in zip(words, pairwise(edges), strict=True):
        most = _MAX_LAST_EXCESS_SECONDS if word is words[-1] else _MAX_WORD_EXCESS_SECONDS
        most = _MAX_REPEAT_EXCESS_SECONDS if is_repeat else most
        explained = _SECONDS_PER_BYTE * len(word.text.encode())
        explained += _SECONDS_PER_DIGIT * sum(map(str.isdigit, word.text))
        if part.speech_seconds(start, end) - explained >= most:
            return True
    return False


def _may_loop(result: RecognitionResult, spans: Sequence[Span], part: Window) -> bool:
    """People do repeat themselves, but it takes them time."""
    for earlier, span in pairwise(spans):
        start = max(earlier.end or 0, span.start - _TIMESTAMP_ERROR_SECONDS)
        end = (span.end or part.seconds) + _TIMESTAMP_ERROR_SECONDS
        if letters(span.text) == letters(earlier.text) and _is_crammed(span.text, part, start, end):
            return True
    # A byte for each character: in UTF-8, sound Hindi or Thai compresses as well as a loop does.
    text = bytes(ord(character) % 256 for character in result.text)
    if len(text) <= _MAX_COMPRESSION_RATIO * len(zlib.compress(text)):
        return False
    is_countable = part.seconds <= SHORT_SECONDS and not result.hit_token_limit
    return not is_countable or _is_crammed(result.text, part, 0, part.seconds)


def _is_crammed(text: str, part: Window, start: float, end: float) -> bool:
    return len(letters(text)) > _MAX_LETTERS_PER_SECOND * part.speech_seconds(start, end)


def without_loops(spans: Iterable[Span], part: Window) -> list[Span]:
    """Keep the first of equal spans in a row, and of words that come three times in a row."""
    kept: list[Span] = []
    for span in spans:
        places = _unrepeated([letters(word.text) for word in span.words])
        words = tuple(
            replace(word, text=_INNER_LOOP.sub(r"\1", word.text))
            for word in map(span.words.__getitem__, places)
        )
        text = "".join(word.text for word in words)
        if not kept or letters(text) != letters(kept[-1].text):
            kept.append(replace(span, text=text, words=words))
    # A loop from the first word on is no reading of anything.
    is_bare = sum(len(span.words) for span in kept) <= 2
    return [] if is_bare and part.speech_seconds() >= _MAX_UNREAD_SECONDS else kept


def _unrepeated(words: Sequence[str]) -> list[int]:
    places: list[int] = []
    while (start := places[-1] + 1 if places else 0) < len(words):
        size = next(
            (
                size
                for size in range(1, (len(words) - start) // 3 + 1)
                if words[start : start + 2 * size] == words[start + size : start + 3 * size]
            ),
            None,
        )
        if size is None:
            places.append(start)
            continue
        end = start + size
        while end < len(words) and words[end] == words[end - size]:
            end += 1
        # The last, unfinished turn goes only if the loop runs to the end.
        end -= (end - start) % size if end < len(words) else 0
        rest = _unrepeated(words[end:])
        return [*places, *range(start, start + size), *(end + place for place in rest)]
    return places


def like_prompt(spans: Iterable[Span], prompt: str) -> list[Span]:
    """The spans that are half made of the prompt, or hold most of one that is a sentence."""
    given = letters(prompt)

    def is_like(text: str) -> bool:
        shared = _num_shared(text, given)
        return 2 * shared >= len(text) or shared >= max(20, 0.8 * len(given))

    return [span for span in spans if is_like(letters(span.text))]


def is_confirmed(span: Span, others: Iterable[Span], prompt: str) -> bool:
    """Whether an answer without the prompt has much the same text there."""
    near = "".join(
        letters(other.text)
        for other in others
        if other.start < (span.end or math.inf) + 1 and (other.end or math.inf) > span.start - 1
    )
    text = letters(span.text)
    shared = SequenceMatcher(None, text, near, autojunk=False).get_matching_blocks()
    unheard = len(text) - sum(block.size for block in shared if block.size > 1)
    return 2 * unheard <= _num_shared(text, letters(prompt)) + 2


def _num_shared(text: str, other: str) -> int:
    least = min(4, len(text), len(other))
    blocks = SequenceMatcher(None, text, other, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks if block.size >= least)
