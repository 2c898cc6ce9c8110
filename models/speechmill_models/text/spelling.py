"""Turn numbers and signs into the words that a reader would say."""

from functools import cache, partial
from typing import NamedTuple

import regex
from num2words import num2words

from speechmill_models.text import english
from speechmill_models.text.rules import Match, Rule, apply


class _Words(NamedTuple):
    point: str
    minus: str
    percent: str
    conjunction: str
    currencies: str  # the plurals for €, $ and £


# Languages whose numbers have no case endings. In others the voice makes the better guess.
_LANGUAGES = {
    "de": _Words("Komma", "minus", "Prozent", "und", "Euro Dollar Pfund"),
    "es": _Words("coma", "menos", "por ciento", "y", "euros dólares libras"),
    "fr": _Words("virgule", "moins", "pour cent", "et", "euros dollars livres"),
    "it": _Words("virgola", "meno", "per cento", "e", "euro dollari sterline"),
    "nl": _Words("komma", "min", "procent", "en", "euro dollar pond"),
    "pt": _Words("vírgula", "menos", "por cento", "e", "euros dólares libras"),
}
_CURRENCIES = "€$£"
# Not the parts of a date, a time, a version, an ordinal or a telephone number
_NUMBER = (
    r"(?<![\w\p{Sc}]|\d[-\u2013.,:/' ]|\p{Sc} )(?P<minus>(?<!\S)[-\u2212])?(?:(?P<sign>[€$£]) ?)?"
    r"(?P<whole>[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3}){1,4}|[1-9]\d{0,11}|0)(?:,(?P<part>\d{1,20}))?"
    r"(?:[ \xa0\u202f]?(?P<sign>[€$£%]))?+(?![\w°]|[-\u2013.,:/' ]\d|\.[ºª]|-\w)"
)
_SCALE = regex.compile(r" (?i:mil|mio|mrd|bil)")


def spell_out(text: str, locale: str) -> str:
    """Deletes nothing. What has no certain reading stays as it was written."""
    if (language := primary(locale)) == "en":
        return english.spell_out(text, region=locale[3:5].upper())
    return apply(_rules(language), text) if language in _LANGUAGES else text


def primary(language: str) -> str:
    """en, of en_GB or EN-us."""
    return language.replace("_", "-").partition("-")[0].lower()


@cache
def _rules(language: str) -> list[Rule]:
    return [
        Rule(_NUMBER, partial(_number, language)),
        Rule(r"(?<= )&(?= )", _LANGUAGES[language].conjunction),
    ]


def _number(language: str, found: Match) -> str | None:
    words, signs, part = _LANGUAGES[language], found.captures("sign"), found["part"] or ""
    value = int("".join(filter(str.isdecimal, found["whole"])))
    is_money = bool(signs) and signs != ["%"]
    following = found.string[found.end() : found.end() + 2]
    if (
        len(signs) > 1
        or (language == "es" and len(part) == 3)  # in Mexico that comma is between groups
        or (is_money and _SCALE.match(found.string, found.end()))
        or (is_money and value >= 10**6 and value % 10**6 == 0)  # may need an "of"
        or (language == "de" and following == ". " and value < 100 and not (signs or part))
        or (_has_gender(value, language) and (is_money or not (part or signs)))
    ):
        return None
    is_year = language == "de" and found[0].isdecimal() and 1100 <= value < 2000
    said = [words.minus] * bool(found["minus"])
    said.append(num2words(value, lang=language, to="year" if is_year else "cardinal"))
    name = words.currencies.split()[_CURRENCIES.index(signs[0])] if is_money else words.percent
    if is_money and len(part) == 2:
        return " ".join([*said, name, *[num2words(int(part), lang=language)] * (part != "00")])
    if part:
        said += [words.point, *(num2words(int(digit), lang=language) for digit in part)]
    return " ".join(said + [name] * len(signs))


def _has_gender(value: int, language: str) -> bool:
    if language in ("es", "pt") and value % 1000 >= 200:
        return True
    if language == "pt" and value % 10 == 2 and value % 100 != 12:
        return True
    if language in ("es", "fr", "pt") and value % 100 != 11:
        return value % 10 == 1
    return value == 1 and language != "nl"
