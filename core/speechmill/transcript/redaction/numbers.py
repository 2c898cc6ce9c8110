"""Find the numbers in English speech, whether the model wrote them as digits or as words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from speechmill.transcript.document import Segment


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TOKEN = re.compile(
    r"\[(?:card|number)\]|\d+(?:st|nd|rd|th)\b|\d+|[^\W\d_]+(?:['\u2019]\w+)?|[$€£¥%]"
)
_UNITS = word_set("zero nought naught nil one two three four five six seven eight nine")
_TEENS = word_set("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen")
_TENS = word_set("twenty thirty forty fourty fifty sixty seventy eighty ninety")
_PAIRS = _TEENS | _TENS
_ZEROS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9}
_REPEATS = {"double": 1, "triple": 2, "treble": 2, "quadruple": 3, "quad": 3}  # digits that it adds
# What a recogniser writes for a digit. These count only beside one.
_SOUNDALIKES = word_set(
    "o oh owe won to too tu tree free for fore far fife sex sick sics ate eat aid hate niner "
    "nein zeros zeroes ones twos threes fours fives sixes sevens eights nines"
)
_JOINERS = word_set("uh um er erm ah eh mm hmm and then dash hyphen slash space point dot")
MONTHS = word_set(
    "january february march april may june july august september october november december jan "
    "feb mar apr jun jul aug sep sept oct nov dec"
)
_MAX_JOINERS = 2
_MAX_PAUSE_SECONDS = 5  # between the segments of one number


class Token(NamedTuple):
    text: str  # in lower case
    segment: int
    start: int  # in the segment's text
    end: int
    seconds: float  # about when it was said


@dataclass
class Number:
    """A run of spoken digits, with nothing between them but hesitation."""

    first: int  # of its tokens
    past: int
    num_digits: int = 0
    num_parts: int = 0  # "four one" has two, and "forty-one" has one
    _room: int = 0  # zeros at its end, which the next word may fill
    _filled: int = 0  # how many there were before the last word filled some

    def add(self, word: str) -> None:
        if zeros := _ZEROS.get(word):
            if self._filled <= zeros:  # unlike the hundred of "two thousand five hundred"
                self.num_digits += zeros + (not self.num_digits)
            self.num_parts, self._room, self._filled = self.num_parts or 1, zeros, 0
            return
        size = len(word) if word.isdecimal() else 2 if word in _PAIRS else 1
        fills = size <= self._room and (word in _UNITS or word in _PAIRS) and word != "zero"
        if not fills:
            self.num_digits += _REPEATS.get(word, size)
            self.num_parts += 1
        self._filled, self._room = self._room * fills, int(word in _TENS)


def tokens_of(segments: Iterable[tuple[int, Segment]]) -> list[Token]:
    """The segments come with their places."""
    return [
        Token(match[0].lower(), place, *match.span(), each.start + pace * match.start())
        for place, each in segments
        for pace in [(each.end - each.start) / (len(each.text) or 1)]
        for match in _TOKEN.finditer(each.text)
    ]


def is_numeral(word: str) -> bool:
    return word.isdecimal() or word in _UNITS or word in _ZEROS or word in _PAIRS


def numbers_in(tokens: Sequence[Token]) -> Iterator[Number]:
    number = None
    for place in _digit_places(tokens):
        if number:
            between = [token.text for token in tokens[number.past : place][: _MAX_JOINERS + 1]]
            last, token = tokens[number.past - 1], tokens[place]
            is_soon = (
                last.segment == token.segment or token.seconds - last.seconds < _MAX_PAUSE_SECONDS
            )
            if not (is_soon and len(between) <= _MAX_JOINERS and _JOINERS.issuperset(between)):
                yield number
                number = None
        number = number or Number(place, place)
        number.add(tokens[place].text)
        number.past = place + 1
    if number:
        yield number


def _digit_places(tokens: Sequence[Token]) -> list[int]:
    """A soundalike counts beside a lone digit, and so does a row of them: "oh oh four"."""
    words = ["", *(token.text for token in tokens), ""]
    is_digit = list(map(is_numeral, words))
    is_lone = [word in _UNITS or (len(word) == 1 and word.isdecimal()) for word in words]
    for step in (1, -1):
        for place in range(1, len(words) - 1)[::step]:
            word, beside = words[place], place - step
            is_repeat = word in _REPEATS and (
                is_digit[place + 1] or words[place + 1] in _SOUNDALIKES
            )
            is_zero = word in ("o", "oh") and is_digit[beside]
            if is_repeat or is_zero or (word in _SOUNDALIKES and is_lone[beside]):
                is_digit[place] = is_lone[place] = True
    return [place for place, found in enumerate(is_digit[1:-1]) if found]
