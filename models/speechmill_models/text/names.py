"""Titles, streets and Roman numerals in English, which are read by the names around them."""

import regex

from speechmill_models.text import numbers
from speechmill_models.text.rules import Match, Rule, any_of
from speechmill_models.text.sentences import OPENERS, SHORT_FORMS, STREET_NAME, TITLES

_ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXLC])(?![\w])"
_LABEL = any_of(
    """chapter part book volume vol. act scene canto section article phase war psalm title type
    stage class appendix table figure plate episode level""".split()  # noqa: SIM905
)
_GIVEN_NAME = any_of(
    """Afonso Albert Alexander Alfonso Amenhotep Baldwin Benedict Boniface Carlos Casimir Catherine
    Charles Christian Clement Cleopatra Constantine Darius David Edward Elizabeth Emmanuel Felipe
    Ferdinand Francis Frederick George Gregory Gustav Gustavus Haakon Harald Harold Henri Henry
    Innocent Isabella Ivan James John Joseph Julius Justinian Leo Leopold Louis Ludwig Margaret
    Margrethe Mary Maximilian Mehmed Michael Murad Napoleon Nicholas Olaf Otto Paul Pedro Peter
    Philip Pius Ptolemy Rameses Ramesses Ramses Richard Robert Rudolf Selim Sixtus Stephen Suleiman
    Thomas Thutmose Urban Wilhelm William Xerxes""".split()  # noqa: SIM905
)
_RANK = "(?i:king|queen|pope|emperor|empress|tsar|czar|kaiser|sultan|pharaoh|prince|duke|shah)"
_NAME = r"\p{Lu}[\p{L}\p{M}]{1,20}"
_HAS_RANK = regex.compile(rf"(?<=\b{_RANK} (?:{_NAME} )?)")
_HAS_ARTICLE = regex.compile(r"(?<=\b(?i:the|an?|this|that|first|last|every|which) )")
# Where a name is the subject or follows a preposition, the pronoun cannot come straight after it.
_BEFORE_A_RULER = regex.compile(
    r"(?<=^\W{0,3}|[,;:] |\b(?i:of|under|by|when|after|before|while|until|that|but|and) )"
)
_NOT_A_VERB = regex.compile(
    r"$|['\u2019]s\b|[^\w '\u2019]| (?:[^\p{Ll}\s]|(?:of|and|or|is|has|in|to|on|at|the|who)\b)"
)
_OF_THE_PRONOUN = regex.compile(
    r"['\u2019](?!s\b)| (?:am|have|do|don|can|will|shall|love|think|know|want|need|hope|said)\b"
)
_INITIAL = regex.compile(rf"\. (?!{any_of(OPENERS)}\b)\p{{Lu}}")
_WAYS = {"st": "Street", "dr": "Drive", "ave": "Avenue", "av": "Avenue", "rd": "Road"}
_WAYS |= {"blvd": "Boulevard", "ln": "Lane", "ct": "Court", "pl": "Place", "sq": "Square"}
_WAYS |= {"hwy": "Highway", "pkwy": "Parkway", "ter": "Terrace", "cres": "Crescent"}
_BEFORE_A_NAME = {"st": "Saint", "ste": "Saint", "dr": "Doctor", "drs": "Doctors", "ft": "Fort"}
_DWELLINGS = {"apt": "Apartment", "ste": "Suite", "hwy": "Highway", "rte": "Route", "rm": "Room"}
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_A_NAME_FOLLOWS = regex.compile(rf" ?(?!(?:{any_of(OPENERS)}|[NS][EW]|Apt|Suite)\b(?!\.))\p{{Lu}}")
_IN_A_STREET = regex.compile(rf"(?<={STREET_NAME} )")
_AFTER_A_NAME = regex.compile(rf"(?<=\b(?!(?:{any_of(OPENERS)}|The) ){_NAME} )")
_SENTENCE_END = regex.compile(r"[\"'”\u2019)]*$")


def _labelled(found: Match) -> str | None:
    label, numeral, text = found[1], found[2], found.string
    if numeral == "I":
        is_pronoun = not _NOT_A_VERB.match(text, found.end()) and (
            not label[0].isupper()
            or _HAS_ARTICLE.match(text, found.start())
            or _OF_THE_PRONOUN.match(text, found.end())
        )
        if is_pronoun or (label[0].islower() and _HAS_ARTICLE.match(text, found.start())):
            return None
    if numeral in ("L", "C", "X") and label.lower() not in ("chapter", "canto", "psalm", "book"):
        return None if numeral != "X" or label.lower() in ("type", "class") else f"{label} ten"
    return f"{label} {numbers.cardinal(numbers.roman(numeral))}"


def _ruler(found: Match) -> str | None:
    name, numeral, text = found["name"], found["numeral"], found.string
    has_rank = _HAS_RANK.match(text, found.start())
    if not (has_rank or found["known"]) or numbers.roman(numeral) > 30:
        return None
    if len(numeral) == 1 and not has_rank and _INITIAL.match(text, found.end()):
        return None
    if numeral == "I" and not _NOT_A_VERB.match(text, found.end()):
        is_subject = has_rank or _BEFORE_A_RULER.match(text, found.start())
        if not is_subject or _OF_THE_PRONOUN.match(text, found.end()):
            return None
    return f"{name} the {numbers.ordinal(numbers.roman(numeral))}"


def _title_or_way(found: Match) -> str | None:
    short, text, start = found[1].lower(), found.string, found.start()
    is_title = short in _BEFORE_A_NAME and _A_NAME_FOLLOWS.match(text, found.end())
    if short in _WAYS and (
        _IN_A_STREET.match(text, start) or (not is_title and _AFTER_A_NAME.match(text, start))
    ):
        word = _WAYS[short]
    elif is_title or short == "dr":
        word = _BEFORE_A_NAME[short]
    else:
        return None
    return word + found[2] * bool(_SENTENCE_END.match(text, found.end()))


NUMERALS = (
    Rule(rf"\b((?i:{_LABEL})) ({_ROMAN})", _labelled),
    Rule(r"\bWW ?(?:(I|1)|II|2)\b", lambda m: f"World War {'one' if m[1] else 'two'}"),
    Rule(
        rf"\b(?P<name>(?=\p{{Lu}})(?P<known>(?i:{_GIVEN_NAME}))|{_NAME}) (?P<numeral>{_ROMAN})",
        _ruler,
    ),
    Rule(
        rf"(?<=\b(?:{_GIVEN_NAME}|Mr\.?) (?:\p{{Lu}}\. |{_NAME} )?{_NAME},? )(?:III?|IV)\b",
        lambda m: f"the {numbers.ordinal(numbers.roman(m[0]))}",
    ),
    Rule(
        rf"^(?=[IVX]\.?$|[IVXL]{{2,9}}\.?$|[IVXL]{{1,9}}[.:] \p{{Lu}}[^.]{{0,80}}$){_ROMAN}",
        lambda m: numbers.cardinal(numbers.roman(m[0])),
    ),
)
SHORT_NAMES = (
    Rule(
        rf"(?<=\b\d{{1,6}} )([NSEW])\.?(?= (?:{_NAME}|\d{{1,3}}\w\w) (?i:{any_of(_WAYS)})\b)",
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
