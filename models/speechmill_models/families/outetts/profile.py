"""A speaker's JSON file: some words, each with the codes of its sound. Imports no torch."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from speechmill_models.errors import RequestError
from speechmill_models.families.outetts.config import CODEBOOK_SIZE, CODES_PER_SECOND
from speechmill_models.families.outetts.wording import read_words


class Line(NamedTuple):
    word: str
    seconds: float
    codes: list[int]


class Profile(NamedTuple):
    language: str | None
    lines: list[Line]


def read_profile(content: bytes, durations: Collection[float]) -> Profile:
    """Its `text` is not read: the words are that text, normalised as the model heard it."""
    try:
        given = json.loads(content)  # which knows a byte order mark, and UTF-16
    except (ValueError, RecursionError) as error:
        raise RequestError(f"the speaker profile is not JSON: {error}") from error
    if not isinstance(given, dict) or not isinstance(words := given.get("words"), list):
        raise RequestError('the speaker profile must be a JSON object with a list of "words"')
    if not words:
        raise RequestError('the speaker profile\'s list of "words" is empty')
    if not isinstance(language := given.get("language"), str | None):
        raise RequestError(f'the speaker profile\'s "language" is {language!r:.40}, not a code')
    lines = []
    for number, entry in enumerate(words, 1):
        try:
            lines.append(_line(entry, durations))
        except ValueError as error:
            raise RequestError(f"word {number} of the speaker profile {error}") from error
    return Profile((language or "").strip().lower() or None, lines)


def _line(entry: Any, durations: Collection[float]) -> Line:
    if not isinstance(entry, dict) or not isinstance(word := entry.get("word"), str):
        raise ValueError('must be an object with "word", "duration" and "codes"')
    if "c1" in entry:
        raise ValueError('has "c1" for "codes": it was made for OuteTTS 1.0, with another codec')
    parts, left_out = read_words(word)
    if left_out or not parts:
        raise ValueError(f"is {word!r:.40}: write it as it is said, in Latin letters")
    if not isinstance(codes := entry.get("codes"), list) or not codes:
        raise ValueError(f'({word!r:.40}) has no list of "codes"')
    for code in codes:
        if type(code) is not int or not 0 <= code < CODEBOOK_SIZE:
            raise ValueError(
                f"({word!r:.40}) has the code {code!r:.40}; "
                f"codes are whole numbers from 0 to {CODEBOOK_SIZE - 1}"
            )
    if (seconds := entry.get("duration")) is None:
        seconds = len(codes) / CODES_PER_SECOND  # which is how the makers find it
    if type(seconds) not in (int, float) or round(seconds, 2) not in durations:
        raise ValueError(
            f"({word!r:.40}) has the duration {seconds!r:.40}; "
            f"a duration is a number of seconds from {min(durations):g} to {max(durations):g}"
        )
    return Line("".join(part.letters for part in parts), round(seconds, 2), codes)
