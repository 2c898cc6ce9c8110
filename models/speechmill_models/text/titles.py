"""Dr., St. and their like in English, which are a title or a street by the names around them."""

import regex

from speechmill_models.text.numerals import GIVEN_NAME, NAME
from speechmill_models.text.rules import Match, Rule, any_of
from speechmill_models.text.sentences import (
    OPENERS,
    SHORT_FORMS,
    STREET_ENDING,
    STREET_NAME,
    TITLES,
)

_WAYS = {"st": "Street", "dr": "Drive", "ave": "Avenue", "av": "Avenue", "rd": "Road"}
_WAYS |= {"blvd": "Boulevard", "ln": "Lane", "ct": "Court", "pl": "Place", "sq": "Square"}
_WAYS |= {"hwy": "Highway", "pkwy": "Parkway", "ter": "Terrace", "cres": "Crescent"}
_BEFORE_A_NAME = {"st": "Saint", "ste": "Saint", "dr": "Doctor", "drs": "Doctors", "ft": "Fort"}
_DWELLINGS = {"apt": "Apartment", "ste": "Suite", "hwy": "Highway", "rte": "Route", "rm": "Room"}
_SAINTS = (
    "Aubyn|Andrew|Ann|Anthony|August|Barth|Bernard|Clair|Cloud|Croix|Cyr|Denis|Edmund|Germain|Giles"
    "|Helen|Ives|Jean|Jude|Just|Kitts|Laur|Lawr|Leger|Luc|Luke|Marie|Mark|Martin|Matthew|Patrick"
    "|Pierre|Simon|Vincent"
)
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_A_NAME_FOLLOWS = regex.compile(
    rf" ?(?!{any_of(OPENERS)}\b(?!\.)|{STREET_ENDING}\b)"
    r"(?:(?:de|del|della|di|da|du|la|le|van|von|der|den|ten|ter|al|el|bin|ibn)[ -]"
    r"|d['\u2019])*\p{Lu}"
)
_IN_A_STREET = regex.compile(rf"(?<={STREET_NAME} )")
_AFTER_A_NAME = regex.compile(rf"(?<=\b(?!(?:{any_of(OPENERS)}|The) ){NAME}(?:['\u2019]s)? )")
_IS_A_SAINT = regex.compile(rf" ?(?:{GIVEN_NAME}|{_SAINTS})")
_SENTENCE_END = regex.compile(r"[\"'”\u2019)]*$")


def _title_or_way(found: Match) -> str | None:
    short, text, start = found[1].lower(), found.string, found.start()
    is_title = short in _BEFORE_A_NAME and _A_NAME_FOLLOWS.match(text, found.end())
    # Between two names, as in Oak St. Cars, it is a saint's only if the second is one.
    is_between = short == "st" and regex.match(r"(?<=\p{Ll} \S+ )", text, pos=start)
    is_saint = is_title and (not is_between or _IS_A_SAINT.match(text, found.end()))
    may_be_way = not is_saint and (found[2] or not regex.match(r" \p{Lu}", text, pos=found.end()))
    if short in _WAYS and (
        _IN_A_STREET.match(text, start) or (may_be_way and _AFTER_A_NAME.match(text, start))
    ):
        word = _WAYS[short]
    elif is_title or short == "dr":
        word = _BEFORE_A_NAME[short]
    else:
        return None
    return word + found[2] * bool(_SENTENCE_END.match(text, found.end()))


SHORT_NAMES = (
    Rule(
        rf"(?<=\b\d{{1,6}} )([NSEW])\.?(?= (?:{NAME}|\d{{1,3}}\w\w) (?i:{any_of(_WAYS)})\b)",
        lambda m: _COMPASS[m[1]],
    ),
    Rule(
        rf"\b(?=\p{{Lu}})((?i:{any_of(_DWELLINGS)}))\.? ?#?(?=\d)",
        lambda m: _DWELLINGS[m[1].lower()],
    ),
    # Without its full stop, one in capitals is more often an acronym.
    Rule(
        rf"\b(?=\p{{Lu}}(?:\p{{Ll}}|\w{{1,3}}\.))((?i:{any_of({*_WAYS, *_BEFORE_A_NAME})}))\b(\.?)",
        _title_or_way,
    ),
    # "Gen. 3" is a book of the Bible.
    Rule(
        rf"\b({any_of(title for title in TITLES if title.lower() in SHORT_FORMS)}|Jr|vs)"
        rf"\.(?= \p{{L}})",
        lambda m: SHORT_FORMS[m[1].lower()],
    ),
)
