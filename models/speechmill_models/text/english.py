"""Numbers and signs in English text, as a reader would say them."""

import re
import unicodedata

import regex

from speechmill_models.text import numbers
from speechmill_models.text.codes import CODES, key_rules
from speechmill_models.text.dates import DATES, YEARS
from speechmill_models.text.numbers import CURRENCIES, SCALES, UNITS, cardinal, number
from speechmill_models.text.numerals import NUMERALS
from speechmill_models.text.rules import ADDRESS, Match, Rule, any_of, apply
from speechmill_models.text.titles import SHORT_NAMES

_LAKHS = r"(?<!\d,)[1-9]\d?(?:,\d\d){1,3},\d{3}(?!,?\d)"  # as India groups digits
_WHOLE = rf"(?:[1-9]\d{{0,2}}(?:,\d{{3}}){{1,11}}(?!\d)|{_LAKHS}|\d++)"
_NUMBER = rf"(?:(?<!\d){_WHOLE}(?:\.\d++)?|(?<![\w.)\]\"'!?])\.\d++)"
_DASH = r"[-\u2013]"
_AMOUNTS = rf"(?P<n>{_NUMBER})(?:{_DASH}(?P<n>{_NUMBER}))?"
_CURRENCY = rf"(?P<currency>{any_of(CURRENCIES)})"
_SCALE = rf"(?:[ -](?P<scale>(?i:thousand|[mb]illion|trillion))\b|(?P<short>{any_of(SCALES)})\b)?"
_VULGAR = "[¼-¾⅐-⅞]"
_ARTICLE = regex.compile(r"(?<=\b[Aa]n? )")
_NOUN = regex.compile(r" \p{Ll}")
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_SIGNS = {
    **{"&": "and", "+": "plus", "=": "equals", "°": "degrees", "§": "section", "§§": "sections"},
    **{"%": "percent", "\xd7": "times", "÷": "divided by", "±": "plus or minus", "№": "number"},
    **{"\u2212": "minus", "≈": "approximately", "≠": "is not equal to", "¶": "paragraph"},
    **{"≤": "is at most", "≥": "is at least", "@": "at", "©": "copyright", "∞": "infinity"},
    **{sign: names[1] for sign, names in CURRENCIES.items() if len(sign) == 1},
}
_OPERATORS = {"<=": "is at most", ">=": "is at least", "!=": "is not equal to", "*": "times"}
_OPERATORS |= {"<": "is less than", ">": "is greater than"}
_EXPONENTS = {"+": "times ten to the power of", "-": "times ten to the power of minus"}
_IN_AN_ADDRESS = {".": "dot", "/": "slash", ":": "colon", "-": "dash", "_": "underscore"}
_IN_AN_ADDRESS |= {"#": "hash", "?": "question mark", "~": "tilde"}
_NUMBERED = {"no": "number", "nos": "numbers", "p": "page", "pp": "pages", "vol": "volume"}
_NUMBERED |= {"fig": "figure", "ch": "chapter"}


def _money(found: Match) -> str:
    one, many, *small = CURRENCIES[found["currency"]]
    amounts = found.captures("n")
    scale = SCALES[found["short"]][0] if found["short"] else found["scale"]
    whole, _, cents = amounts[0].partition(".")
    if _ARTICLE.match(found.string, found.start()) and _NOUN.match(found.string, found.end()):
        many = one  # a five dollar bill
    if scale or len(amounts) > 1 or (cents and (len(cents) != 2 or not small)):
        return " ".join(filter(None, [" to ".join(map(number, amounts)), scale, many]))
    words = [f"{number(whole or '0')} {one if whole == '1' else many}"]
    if cents.strip("0"):
        words = words if whole.strip("0") else []
        words.append(f"{cardinal(int(cents))} {small[cents != '01']}")
    return " and ".join(words)


def _decimal_comma(found: Match) -> str:
    return found[0].replace(".", "").replace(",", ".")


def _old_money(found: Match) -> str:
    names = {"s": ("shilling", "shillings"), "d": ("penny", "pence")}
    counts = zip(found.captures("count"), found.captures("coin"), strict=True)
    return " ".join(f"{number(count)} {names[coin][count != '1']}" for count, coin in counts)


def _address(found: Match) -> str:
    return " ".join(
        "".join(f" {s} " if (s := _IN_AN_ADDRESS.get(c)) else c for c in found[0]).split()
    )


def _unit(found: Match, is_one: bool) -> str:
    one, *many = UNITS[found["unit"].replace(" ", "")]
    name = one if is_one else many[0] if many else f"{one}s"
    return {"²": "square ", "³": "cubic ", None: ""}[found["power"]] + name


def _measure(found: Match) -> str | None:
    amounts = found.captures("n")
    if found["unit"] == "L" and not found["gap"]:  # a seat or a size
        return None
    is_one = amounts == ["1"] or found["gap"] == "-"
    return f"{' to '.join(map(number, amounts))} {_unit(found, is_one)}"


def _fraction(found: Match) -> str | None:
    above, below = map(int, regex.split("[/\u2044]", unicodedata.normalize("NFKC", found["part"])))
    if not 0 < above < below or (below > 10 and below not in (12, 16, 32, 64, 100, 1000)):
        return None
    words = numbers.fraction(above, below)
    if found["whole"]:
        words = f"{number(found['whole'])} and {regex.sub('^one (?!e)', 'a ', words)}"
    return f"{words} {_unit(found, is_one=not found['whole'])}" if found["unit"] else words


def _power(found: Match) -> str:
    written = unicodedata.normalize("NFKC", found[0]).lstrip("^")
    if written in ("2", "3"):
        return "squared" if written == "2" else "cubed"
    sign = "" if written[0].isdecimal() else "minus "
    return "to the power of " + sign + number(written.lstrip("-\u2212"))


def _ordinal(found: Match) -> str:
    return numbers.ordinal(int(found[1].replace(",", "")))


_UNIT = rf"(?P<unit>° [CF]|{any_of(UNITS)})(?P<power>[²³])?(?:(?<=[%°])|(?![\w'\u2019]|\.\w))"
_NUMBERS = (
    Rule(rf"\b((?i:{any_of(_NUMBERED)}))\. ?(?=\d)", lambda m: _NUMBERED.get(m[1].lower())),
    Rule(r"(?<=^|[\s(\[=:])[-\u2212](?=\p{Sc}?\.?\d)|(?<=\p{Sc})-(?=\d)", "minus"),
    # An en dash also opens a line of speech, and a spaced hyphen is also a range or a pause.
    Rule(r"(?<=\p{L} |[(=])\u2013(?=\p{Sc}?\d)|(?<=\d )-(?= \d[-\d.+*/ ]{0,30}=)", "minus"),
    Rule(r"(?<=\b\d{1,9})[eE](?=[-+]\d{1,3}\b)[-+]", lambda m: _EXPONENTS[m[0][-1]]),
    Rule(
        r"(?<=\p{Sc} ?)\d{1,3}(?:\.\d{3}){0,4},\d\d(?![.,]?\d)"
        r"|(?<![\d.,])\d{1,3}(?:\.\d{3}){0,4},\d\d(?= ?\p{Sc}(?! ?\d))",
        _decimal_comma,
    ),
    Rule(
        r"(?:(?<=£[\d,]{1,12},? )|(?<![\w.,])(?=\d\d?s\.,? ?\d\d?d\b))"
        r"(?P<count>\d\d?)(?P<coin>s)\b(?:\.,? ?(?P<count>\d\d?)(?P<coin>d)\b)?"
        r"(?:\.(?= \p{Ll}|[,;]))?",
        _old_money,
    ),
    Rule(r"(?<!\S)~(?=\p{Sc}?\d)", "about"),
    Rule(r"(?<![\d/])(?:24/7|9/11|50/50)(?![\d/])", lambda m: m[0].replace("/", " ")),
    Rule(
        r"(?<![\d.,+]|\d )[1-9]\d{0,2}(?: \d{3}){0,2} 000(?![\d-]| \d)"
        r"|(?<![\d.,+]|\d )[1-9]\d?(?: \d{3}){2}(?![\d-]| \d)",
        lambda m: m[0].replace(" ", ","),
    ),
    *DATES,
    *CODES,
    Rule(r"(?<!\d\.?)\d++(?:\.\d++){2,}+", lambda m: " point ".join(map(number, m[0].split(".")))),
    Rule(r"(?<=\p{Sc}[\d,.]{1,20}) ?[-\u2013] ?(?=\p{Sc}\d)", "to"),
    Rule(rf"(?:(?<!\p{{L}})|(?=\p{{Sc}}))(?<!\d ?){_CURRENCY} ?{_AMOUNTS}{_SCALE}", _money),
    Rule(rf"{_AMOUNTS}{_SCALE} ?{_CURRENCY}(?![\p{{L}}\d])", _money),
    Rule(rf"{_CURRENCY}{_AMOUNTS}{_SCALE}", _money),
    Rule(r"(?<!\d)([1-9]\d{0,2}(?:,\d{3}){1,4}|\d{1,12})(?i:st|nd|rd|th)\b", _ordinal),
    Rule(
        rf"(?<![\d/]|\d[.,])(?:(?P<whole>\d{{1,6}})(?:[ -]|(?={_VULGAR})))?"
        rf"(?P<part>{_VULGAR}|\d{{1,3}}[/\u2044]\d{{1,4}}(?![\d/]|[.,]\d))(?: ?{_UNIT})?",
        _fraction,
    ),
    Rule(r"(?<=° ?\d\d?)['\u2032]", "minutes"),
    Rule(r"(?<=minutes \d\d?(?:\.\d{1,9})?)[\"″]", "seconds"),
    Rule(r"(?<=\d)·(?=\d)", "point"),
    Rule(
        r"(?<!\d)(\d)['\u2019\u2032] ?(\d\d?)[\"”″]",
        lambda m: f"{number(m[1])} foot {number(m[2])}",
    ),
    Rule(rf"(?<=[\d%]){_DASH}(?=\d{{1,9}}(?:\.\d{{1,9}})?%)(?<=%.)", "to"),
    Rule(rf"(?<!\p{{L}}){_AMOUNTS}(?P<gap>[ -])?{_UNIT}", _measure),
    Rule(
        rf"(?<=\d|\b\p{{L}}|\))(?:⁻?[{_SUPERSCRIPTS}]++|\^-?\d++)|(?<=\p{{L}})[²³]",
        _power,
    ),
    Rule(r"(?<=(?<![\d-])[\d.,]{1,20}\d?)(?<=\d)(?:-| ?\u2013 ?)(?=\d++(?!-\d))", "to"),
    Rule(r"(?<=\d) ?x ?(?=\d)(?<!\b0x)|(?<=\d)\*(?=\d)", "times"),
    Rule(r"(?<=\d)\*\*(?=\d)", "to the power of"),
    # A chapter and a verse, where a ratio would have no name before it
    Rule(r"(?<=\w\.? \p{Lu}\p{Ll}{2,20}\.? )(\d{1,3}):(?=\d)", lambda m: f"{number(m[1])},"),
    Rule(r"(?<=\d):(?=\d)", "to"),
    YEARS,
    Rule(_NUMBER, lambda m: number(m[0])),
    Rule(rf"[{_SUPERSCRIPTS}₀-₉]++", lambda m: number(unicodedata.normalize("NFKC", m[0]))),
    Rule(
        _VULGAR,
        lambda m: numbers.fraction(*map(int, unicodedata.normalize("NFKC", m[0]).split("\u2044"))),
    ),
)
_COPYRIGHT = Rule(r"\b((?i:copyright)) ?(?:©|\([cC]\))", lambda m: m[1])
_ADDRESS = Rule(ADDRESS, _address)
# Between words, > and * are as often a path through menus or a footnote's mark.
_OPERATOR = Rule(
    r"(?<=[\w)] ?)[<>!]=(?!=)|(?<=[\w)] )[<>*](?= [\d\p{Sc}(]| -\d| \p{L}\b)"
    r"|(?<=\d)[<>](?=\d)|(?<!\S)[<>](?=\p{Sc}?\d[\d.,]{0,20}(?:%| ?\p{L}))",
    lambda m: _OPERATORS[m[0]],
)
# A run of one sign is a rule or an ornament, but for C++.
_SIGN = Rule(
    rf"(?<![=+])(?:{any_of(_SIGNS)}|(?<=\w)\+\+|==)(?![=+])",
    lambda m: {"++": "plus plus", "==": "equals"}.get(m[0]) or _SIGNS[m[0]],
)
_HAS_NUMBER = regex.compile(r"\p{N}")
_HAS_NUMERAL = regex.compile(r"[IVXLC]\b|WW")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_ROMAN_SIGN = regex.compile("[\u2160-\u216f]")
_UNIT_SIGN = regex.compile("[\u3380-\u33df]")
_POWERS = str.maketrans("23", "²³")
_STACKED = regex.compile(rf"[{_SUPERSCRIPTS}]{{1,3}}[/\u2044][₀-₉0-9]{{1,4}}")
_NARROW_GROUP = regex.compile(r"(?<=\d)[\u2009\u202f](?=\d{3}\b)")


def spell_out(text: str, region: str) -> str:
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda m: str(int(m[0])), text)
        text = _ROMAN_SIGN.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text)
        text = _UNIT_SIGN.sub(
            lambda m: unicodedata.normalize("NFKC", m[0]).translate(_POWERS), text
        )
        text = _NARROW_GROUP.sub(",", text)
        text = _STACKED.sub(lambda m: " " + unicodedata.normalize("NFKC", m[0]), text)
    text = _ADDRESS.apply(text)
    if _HAS_NUMERAL.search(text):
        text = apply(NUMERALS, text)
    text = apply((*SHORT_NAMES, *key_rules(region), _COPYRIGHT, _OPERATOR), text)
    if _HAS_NUMBER.search(text):
        text = apply(_NUMBERS, text)
    return _SIGN.apply(text)
