"""Tell which numbers are a payment card's: its number, its expiry and its security code.

No checksum is asked of them, since one misheard digit would then let a card through.
"""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence
from enum import Enum, auto

from speechmill.transcript.redaction.numbers import MONTHS, Number, Token, word_set

_CARD = re.compile(r"(?:master)?cards?|visa|amex|discover|maestro|\[card\]")
_EXPIRY = re.compile(r"expir\w*|exp|valid|thru|end date|runs? out|good (?:through|until|till)")
_CODE_NAME = re.compile(r"cv[vcn]|cid|csc|ccv|c v [vc]|security (?:code|number|digit)s?")
_CODE = re.compile(
    rf"{_CODE_NAME.pattern}|cv|(?:verification|safety) (?:code|number|digit)s?"
    r"|(?:the|on|its) back|(?:three|3|four|4) digits?"
)
_SIGNS = frozenset("$€£¥")
_MEASURES = word_set(
    "% percent dollar dollars pound pounds euro euros cent cents pence bucks quid yen rupees "
    "years months weeks days hours minutes seconds miles kilometers kilometres meters metres "
    "feet milligrams mg grams kilos kilograms people times pm o'clock"
)
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d|(?:eighteen|nineteen|twenty|two thousand)(?: \w+){1,3}")
_WRITTEN_DATE = re.compile(
    r"\d\d?[/.-]\d\d?[/.-](?:\d\d){1,2}|\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?"
)
_WRITTEN_AMOUNT = re.compile(r"\d{1,3}(?:,\d{3}){1,2}(?:\.\d\d)?|\d{1,7}\.\d\d?")
_ROUND_SUMS = re.compile(r"(?:(?:\d{2,3}|\d{1,3},\d{3}),000(?:,? and |, |$))+")
_DAY_AND_YEAR = re.compile(r"\d\d?,? (?:19|20)\d\d")
_CLOCK = re.compile(
    r"(?:0?\d|1[0-2]|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve) "
    r"(?:00|15|30|45|fifteen|thirty|forty five)"
)
_BEFORE_A_DATE = word_set("in since on of from until by at around")
_DAYS = word_set("monday tuesday wednesday thursday friday saturday sunday today tomorrow")
# After a small number, these make it a count or a day of the month.
_COUNTED = re.compile(
    r"(?!(?:this|thanks|expires|goes|comes)$)[a-z]{3,}s"
    r"|first|second|third|(?:four|fif|six|seven|eigh|nin)th"
)
_STOPS = (".", "?", "!")

_MIN_DIGITS, _MIN_DIGITS_OF_CARD = 12, 7  # without a word such as "card" before them, and with one
_MIN_DIGITS_IN_SHORT_GROUPS = 14
# Distances, in words
_BESIDE, _CLOSE, _NEAR, _FAR, _NEXT_GROUP, _SAME_TOPIC = 3, 10, 25, 50, 100, 200


class _Look(Enum):
    DIGITS = auto()
    LIKE_A_YEAR = auto()  # or like a sum, as four digits of a card may be written
    MAYBE_ORDINARY = auto()
    DATED = auto()  # a year or a time after a word such as "in", which may be an expiry
    ORDINARY = auto()  # an amount with its unit, or a whole date


_NO_GROUP = _Look.DATED, _Look.ORDINARY


class _Cues:
    def __init__(self, places: Iterable[int]) -> None:
        self._places = sorted(places)

    @staticmethod
    def of(tokens: Sequence[Token], pattern: re.Pattern[str]) -> list[int]:
        words = [token.text for token in tokens]
        return [
            place
            for place in range(len(words))
            if any(pattern.fullmatch(" ".join(words[place : place + n])) for n in (1, 2, 3))
        ]

    def precede(self, place: int, reach: int) -> bool:
        return bisect_left(self._places, place - reach) < bisect_left(self._places, place)

    def surround(self, place: int, reach: int) -> bool:
        return self.precede(place + reach + 1, 2 * reach + 1)


def card_spans(
    tokens: Sequence[Token], numbers: Sequence[Number], texts: Sequence[str], marked: Container[int]
) -> Iterator[range]:
    """Of tokens. `texts` are the segments', and a card is known to be said in those `marked`."""
    looks = [_look(tokens, number, texts) for number in numbers]
    named = _Cues(places := _Cues.of(tokens, _CARD))
    taken = {
        n
        for n, number in enumerate(numbers)
        if tokens[number.first].segment in marked and _is_group(number, looks[n])
    }
    for chain in _chains(numbers, looks):
        first, total = numbers[chain[0]].first, sum(numbers[n].num_digits for n in chain)
        is_long = max(numbers[n].num_digits for n in chain) >= 4
        if (
            total >= (_MIN_DIGITS if is_long else _MIN_DIGITS_IN_SHORT_GROUPS)
            or (total >= _MIN_DIGITS_OF_CARD and named.precede(first, _FAR))
            or (is_long and named.precede(first, _CLOSE))
        ):
            taken |= {n for n in range(chain[0], chain[-1] + 1) if looks[n] not in _NO_GROUP}
    cards = _Cues([*places, *_Cues.of(tokens, _CODE_NAME), *(numbers[n].first for n in taken)])
    _extend(taken, numbers, looks, tokens)

    expiries, codes = (_Cues(_Cues.of(tokens, pattern)) for pattern in (_EXPIRY, _CODE))
    for n, number in enumerate(numbers):
        start, size = number.first, number.num_digits
        is_alone = any(_follows(t, texts) in (*_STOPS, ",") for t in tokens[start : number.past])
        is_answer = expiries.precede(start, min(_NEAR, start - (numbers[n - 1].past if n else 0)))
        is_expiry = (is_answer or expiries.precede(start, _CLOSE)) if size > 1 else is_answer
        is_expiry &= size > 1 or is_alone
        is_code = codes.precede(start, _NEAR) and size <= 8 and (size >= 3 or is_alone)
        is_code &= looks[n] != _Look.DATED
        is_possible = looks[n] != _Look.ORDINARY and cards.surround(start, _SAME_TOPIC)
        if n in taken or (is_possible and (is_code or is_expiry)):
            is_month = size != 3 and start and tokens[start - 1].text in MONTHS
            is_month = is_month and _follows(tokens[start - 1], texts) not in _STOPS
            has_of = (
                start > 1 and tokens[start - 1].text == "of" and tokens[start - 2].text in MONTHS
            )
            yield range(start - (2 if has_of else 1 if is_month else 0), number.past)


def _is_group(number: Number, look: _Look) -> bool:
    return look == _Look.LIKE_A_YEAR or (look == _Look.DIGITS and number.num_digits >= 3)


def _chains(numbers: Sequence[Number], looks: Sequence[_Look]) -> Iterator[list[int]]:
    """The numbers that may be one card's. The longer a group, the more chatter may follow it."""
    chain: list[int] = []
    for n, number in enumerate(numbers):
        if looks[n] in _NO_GROUP:
            continue
        gap = number.first - numbers[chain[-1]].past if chain else _FAR + 1
        is_begun = any(looks[m] == _Look.DIGITS and numbers[m].num_digits >= 3 for m in chain[-4:])
        is_group = looks[n] == _Look.DIGITS and number.num_digits >= 3
        if (
            gap <= _BESIDE
            or (is_group and gap <= (_FAR if number.num_digits > 3 else _CLOSE))
            or (looks[n] == _Look.LIKE_A_YEAR and is_begun and gap <= _NEAR)
            or (chain and _are_pairs(chain[-1], n, numbers, looks))
        ):
            chain.append(n)
        elif is_group or gap > _FAR or not is_begun:
            yield from _if_digits(chain, numbers, looks)
            chain = [n]
    yield from _if_digits(chain, numbers, looks)


def _are_pairs(first: int, second: int, numbers: Sequence[Number], looks: Sequence[_Look]) -> bool:
    is_close = numbers[second].first - numbers[first].past <= _CLOSE
    both = (looks[n] == _Look.DIGITS and numbers[n].num_digits == 2 for n in (first, second))
    return is_close and all(both)


def _if_digits(
    chain: list[int], numbers: Sequence[Number], looks: Sequence[_Look]
) -> Iterator[list[int]]:
    """Without the small numbers and the dates that only happen to stand before it."""
    for place, (n, after) in enumerate(zip(chain, [*chain[1:], *chain[-1:]], strict=True)):
        is_bare = looks[n] == _Look.DIGITS and numbers[n].num_digits >= 3
        is_beside = numbers[after].first - numbers[n].past <= _BESIDE
        if is_bare or is_beside or _are_pairs(n, after, numbers, looks):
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
            number, look = numbers[n], looks[n]
            if edge is not None and number.num_digits > 1 and look != _Look.ORDINARY:
                reach = _BESIDE
                if look == _Look.DATED:
                    reach = _CLOSE if step > 0 and tokens[number.first - 1].text in MONTHS else -1
                elif look == _Look.LIKE_A_YEAR:
                    reach = _NEAR
                elif _is_group(number, look):
                    reach = _NEXT_GROUP if number.num_digits >= 4 else _FAR
                if abs((number.first if step > 0 else number.past) - edge) <= reach:
                    taken.add(n)
            if n in taken:
                edge = number.past if step > 0 else number.first


def _follows(token: Token, texts: Sequence[str]) -> str:
    """The character after it. A segment's end counts as a full stop."""
    return texts[token.segment][token.end : token.end + 1] or "."


def _is_dated(tokens: Sequence[Token], number: Number, texts: Sequence[str]) -> bool:
    before = tokens[max(0, number.first - 2) : number.first]
    after = {token.text for token in tokens[number.past : number.past + 2]}
    words = [token.text for token in before]
    if not before or _follows(before[-1], texts) in _STOPS:
        return bool(after & _DAYS)
    is_led = (
        words[-1] in _BEFORE_A_DATE and _follows(before[-1], texts) == " " and "hold" not in words
    )
    return is_led or bool(after & _DAYS or MONTHS.intersection(words))


def _look(tokens: Sequence[Token], number: Number, texts: Sequence[str]) -> _Look:
    own = tokens[number.first : number.past]
    first, last, said = own[0], own[-1], " ".join(token.text for token in own)
    written = texts[first.segment][first.start : last.end] if first.segment == last.segment else ""
    before = tokens[number.first - 1].text if number.first else ""
    is_last = _follows(last, texts) in _STOPS or number.past == len(tokens)
    after = "" if is_last else tokens[number.past].text
    if _ROUND_SUMS.fullmatch(written) or (before in MONTHS and _DAY_AND_YEAR.fullmatch(written)):
        return _Look.ORDINARY
    if number.num_digits <= 2 and _follows(last, texts) in " -" and _COUNTED.fullmatch(after):
        return _Look.ORDINARY
    is_one = number.num_parts == 1 or _WRITTEN_AMOUNT.fullmatch(written)
    if (is_one or number.num_digits <= 6) and number.num_digits <= 9:
        is_time = _WRITTEN_DATE.fullmatch(written)
        is_hour = after == "am" and (number.num_digits <= 2 or number.num_parts == 2)
        has_unit = before in _SIGNS or after in _MEASURES or is_hour
        if has_unit and (is_one or is_time or number.num_parts == 2):
            return _Look.ORDINARY
    is_years = all(_YEAR.fullmatch(token.text) for token in own if token.text != "and")
    is_date = _YEAR.fullmatch(said) and number.num_digits == 4
    is_date = is_date or (before in MONTHS and number.num_digits <= 6)
    is_sum = _WRITTEN_AMOUNT.fullmatch(written) or (is_one and not first.text.isdecimal())
    is_sum = is_sum and number.num_digits >= 3
    is_date = bool(is_date or is_years or _WRITTEN_DATE.fullmatch(written))
    if (is_date or _CLOCK.fullmatch(said)) and _is_dated(tokens, number, texts):
        return _Look.DATED if number.num_digits <= 8 else _Look.MAYBE_ORDINARY
    if not (is_date or is_sum):
        return _Look.DIGITS
    return _Look.LIKE_A_YEAR if number.num_digits >= 4 else _Look.MAYBE_ORDINARY
