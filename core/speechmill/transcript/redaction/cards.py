"""Tell which numbers are a payment card's: its number, its expiry and its security code.

No checksum is asked of them, since one misheard digit would then let a card through.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from speechmill.transcript.redaction.numbers import MONTHS, Number, Token, word_set

_CARD = re.compile(r"(?:master)?cards?|visa|amex|debit|credit|discover|maestro|\[card\]")
_EXPIRY = re.compile(r"expir\w*|exp|valid|thru")
_CODE = re.compile(
    r"cv[vcn]?|cid|csc|ccv|c v [vc]|(?:security|verification|safety) (?:code|number|digit)s?"
    r"|(?:the|on|its) back|(?:three|3|four|4) digits?"
)
_SIGNS = frozenset("$€£¥")
_UNITS = word_set(
    "% percent dollar dollars pound pounds euro euros cent cents pence bucks quid yen rupees "
    "years months weeks days hours minutes seconds miles kilometers kilometres meters metres "
    "feet milligrams mg grams kilos kilograms people times am pm o'clock"
)
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d|(?:eighteen|nineteen|twenty|two thousand)(?: \w+){1,3}")
_WRITTEN_DATE = re.compile(
    r"\d\d?[/.-]\d\d?[/.-](?:\d\d){1,2}|\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?"
)
_WRITTEN_AMOUNT = re.compile(r"\d{1,3}(?:,\d{3}){1,2}(?:\.\d\d)?|\d{1,7}\.\d\d?")

_MIN_DIGITS, _MIN_DIGITS_OF_CARD = 12, 7  # without a word such as "card" before them, and with one
# Distances, in words
_BESIDE, _CLOSE, _NEAR, _FAR, _SAME_TOPIC = 3, 10, 25, 50, 200


class _Look(Enum):
    DIGITS = auto()
    MAYBE_ORDINARY = auto()  # as four digits of a card may be written like a year or a sum
    ORDINARY = auto()  # an amount with its unit


class _Cues:
    def __init__(self, tokens: Sequence[Token], pattern: re.Pattern[str]) -> None:
        words = [token.text for token in tokens]
        self.places = [
            place
            for place in range(len(words))
            if any(pattern.fullmatch(" ".join(words[place : place + n])) for n in (1, 2, 3))
        ]

    def precede(self, place: int, reach: int) -> bool:
        return bisect_left(self.places, place - reach) < bisect_left(self.places, place)

    def surround(self, place: int, reach: int) -> bool:
        return bisect_left(self.places, place - reach) < bisect_right(self.places, place + reach)


def card_spans(
    tokens: Sequence[Token], numbers: Sequence[Number], texts: Sequence[str]
) -> Iterator[range]:
    """Of tokens. `texts` are the segments'."""
    looks = [_look(tokens, number, texts) for number in numbers]
    cards, expiries, codes = (_Cues(tokens, pattern) for pattern in (_CARD, _EXPIRY, _CODE))
    taken: set[int] = set()
    for chain in _chains(numbers, looks):
        first, total = numbers[chain[0]].first, sum(numbers[n].num_digits for n in chain)
        longest = max(numbers[n].num_digits for n in chain)
        if (
            total >= _MIN_DIGITS
            or (total >= _MIN_DIGITS_OF_CARD and cards.precede(first, _FAR))
            or (longest >= 4 and cards.precede(first, _CLOSE))
        ):
            taken |= {n for n in range(chain[0], chain[-1] + 1) if looks[n] != _Look.ORDINARY}
    cards.places = sorted([*cards.places, *(numbers[n].first for n in taken)])
    _extend(taken, numbers, looks, tokens)

    for n, number in enumerate(numbers):
        is_of_card = cards.surround(number.first, _SAME_TOPIC)
        is_expiry = is_of_card and expiries.precede(number.first, _CLOSE) and number.num_digits > 1
        is_code = codes.precede(number.first, _NEAR) and 3 <= number.num_digits <= 8
        is_code &= is_of_card and looks[n] == _Look.DIGITS
        if n in taken or is_code or (is_expiry and looks[n] != _Look.ORDINARY):
            before = tokens[max(0, number.first - 2) : number.first]
            month = [n for n, token in enumerate(before, -len(before)) if token.text in MONTHS]
            yield range(number.first + min(month, default=0), number.past)


def _chains(numbers: Sequence[Number], looks: Sequence[_Look]) -> Iterator[list[int]]:
    """The numbers that may be one card's. The longer a group, the more chatter may follow it."""
    chain: list[int] = []
    for n, number in enumerate(numbers):
        if looks[n] == _Look.ORDINARY:
            continue
        gap = number.first - numbers[chain[-1]].past if chain else _FAR + 1
        is_group = looks[n] == _Look.DIGITS and number.num_digits >= 3
        if gap <= _BESIDE or (is_group and gap <= (_FAR if number.num_digits > 3 else _CLOSE)):
            chain.append(n)
        elif (
            is_group
            or gap > _FAR
            or not any(looks[m] == _Look.DIGITS and numbers[m].num_digits >= 3 for m in chain[-4:])
        ):
            yield from _if_digits(chain, numbers, looks)
            chain = [n]
    yield from _if_digits(chain, numbers, looks)


def _if_digits(
    chain: list[int], numbers: Sequence[Number], looks: Sequence[_Look]
) -> Iterator[list[int]]:
    """Without the small numbers and the dates that only happen to stand before it."""
    for place, n in enumerate(chain):
        gap = numbers[chain[place + 1]].first - numbers[n].past if n != chain[-1] else 0
        is_bare = looks[n] == _Look.DIGITS
        if (is_bare and numbers[n].num_digits >= 3) or gap <= _BESIDE:
            if any(looks[m] == _Look.DIGITS for m in chain[place:]):
                yield chain[place:]
            return


def _extend(
    taken: set[int], numbers: Sequence[Number], looks: Sequence[_Look], tokens: Sequence[Token]
) -> None:
    """Around a card, other digits are its rest, its expiry, its code, or it being read back."""
    for step in (1, -1):
        edge = None
        for n in range(len(numbers))[::step]:
            number = numbers[n]
            if n not in taken and edge is not None and number.num_digits > 1:
                gap = abs((number.first if step > 0 else number.past) - edge)
                is_bare = looks[n] == _Look.DIGITS and number.num_digits >= 3
                is_after_month = tokens[number.first - 1].text in MONTHS
                # A group may be written like a year, but a date has "in" or the like before it.
                is_lone = number.num_digits >= 4 and not _is_dated(tokens, number)
                reach = _FAR if is_bare else _NEAR if is_lone else _CLOSE if is_after_month else 0
                if looks[n] != _Look.ORDINARY and gap <= max(reach, _BESIDE):
                    taken.add(n)
            if n in taken:
                edge = number.past if step > 0 else number.first


def _is_dated(tokens: Sequence[Token], number: Number) -> bool:
    before = {token.text for token in tokens[max(0, number.first - 2) : number.first]}
    return bool(before & {"in", "since", "on", "of", "from", "until", "by", "at", *MONTHS})


def _look(tokens: Sequence[Token], number: Number, texts: Sequence[str]) -> _Look:
    own = tokens[number.first : number.past]
    first, last, said = own[0], own[-1], " ".join(token.text for token in own)
    written = texts[first.segment][first.start : last.end] if first.segment == last.segment else ""
    before = tokens[number.first - 1].text if number.first else ""
    after = tokens[number.past].text if number.past < len(tokens) else ""
    is_one = number.num_parts == 1 or _WRITTEN_AMOUNT.fullmatch(written)
    if (is_one or number.num_digits <= 6) and number.num_digits <= 9:
        is_time = _WRITTEN_DATE.fullmatch(written)
        if (before in _SIGNS or after in _UNITS) and (is_one or is_time or number.num_parts == 2):
            return _Look.ORDINARY
    is_years = all(_YEAR.fullmatch(token.text) for token in own if token.text != "and")
    is_date = _YEAR.fullmatch(said) and number.num_digits == 4
    is_date = is_date or (before in MONTHS and number.num_digits <= 6)
    is_sum = _WRITTEN_AMOUNT.fullmatch(written) or (is_one and not first.text.isdecimal())
    is_sum = is_sum and number.num_digits >= 3
    is_ordinary = is_years or is_date or is_sum or _WRITTEN_DATE.fullmatch(written)
    return _Look.MAYBE_ORDINARY if is_ordinary else _Look.DIGITS
