"""Dates, years and times of day in English."""

from speechmill_models.text.numbers import cardinal, ordinal, plural, two_digits, year
from speechmill_models.text.rules import Match, Rule, any_of

_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
_BY_SHORT_NAME = {month[:3]: month for month in _MONTHS}
_MONTH = rf"(?P<month>{any_of(_MONTHS)}\b|{any_of({*_BY_SHORT_NAME, 'Sept'})}\b(?:\.(?= \d))?)"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_START, _END = r"(?<![\w\p{Sc}]|\d[.,:/])", r"(?![\w%°]|[.,:/]\d)"
_YEAR = r"(?:1\d|20)\d\d"
_HALF_DAY = r"(?: ?(?P<half>[AaPp])(?:\. ?[Mm]\b|[Mm]\b)(?:\.(?= \p{Ll}|[,;]))?)"
_YEAR_CUE = r"(?i:in|since|year|until|from|by|during|circa|early|late|the|a)"
COUNTED = (
    r"(?:people|men|women|children|feet"
    r"|(?!(?:was|has|its|this|always|perhaps|afterwards)\b)[a-z]{2,20}s(?<![su]s))\b"
)


def _date(month: int, day: int, in_year: str) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    return f"{_MONTHS[month - 1]} {ordinal(day)}, {year(int(in_year))}"


def _numeric_date(found: Match) -> str:
    first, second = int(found["a"]), int(found["b"])
    readings = {_date(first, second, found["year"]), _date(second, first, found["year"])}
    certain = [reading for reading in readings if reading]
    if len(certain) == 1:
        return certain[0]
    return f"{cardinal(first)} {cardinal(second)} {year(int(found['year']))}"


def _days(found: Match) -> str:
    return " to ".join(ordinal(int(day)) for day in found.captures("day"))


def _day_first(found: Match) -> str:
    return f"{found['the'] or 'the '}{_days(found)} of {_BY_SHORT_NAME[found['month'][:3]]}"


def _time(found: Match) -> str:
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    words = [cardinal(hour)]
    if minute:
        words.append(two_digits(minute))
    elif not found["half"]:
        words.append("o'clock" if 1 <= hour <= 12 else "hundred")
    if second := int(found.groupdict().get("second") or 0):
        words.append(f"and {cardinal(second)} second{'s' * (second != 1)}")
    if found["half"]:
        words.append(f"{found['half'].upper()}M")
    return " ".join(words)


def _years(found: Match) -> str | None:
    first, last = int(found[1]), int(found[2])
    if last <= (first if last > 99 else first % 100):
        return None
    return f"{year(first)} to {year(last) if last > 99 else two_digits(last)}"


_DAYS = rf"(?P<day>{_DAY})(?:st|nd|rd|th)?(?:[-\u2013](?P<day>{_DAY})(?:st|nd|rd|th)?)?"
_HOUR, _MINUTE = r"(?P<hour>2[0-4]|[01]?\d)", r"(?P<minute>[0-5]\d)"

DATES = (
    Rule(
        rf"{_START}(\d{{4}})([-/])(\d\d)\2(\d\d)(?!\d|-\d)",
        lambda m: _date(int(m[3]), int(m[4]), m[1]),
    ),
    Rule(
        rf"{_START}(?P<a>{_DAY})(?P<s>[-/.])(?P<b>{_DAY})(?P=s)(?P<year>{_YEAR}){_END}",
        _numeric_date,
    ),
    Rule(rf"(?P<the>\b[Tt]he )?{_START}{_DAYS} (?:of )?{_MONTH}(?! {_DAY}\b)", _day_first),
    Rule(rf"\b{_MONTH} {_DAYS}{_END}", lambda m: f"{_BY_SHORT_NAME[m['month'][:3]]} {_days(m)}"),
    Rule(
        r"(?<=\d:\d\d|\d ?[ap]m|(?<![\d-])\d\d?) ?[-\u2013] ?(?=\d\d?(?::\d\d| ?[ap]\.?m\b))", "to"
    ),
    Rule(rf"{_START}(?P<hour>1[0-2]|0?[1-9])(?:[:.]{_MINUTE})?{_HALF_DAY}", _time),
    Rule(rf"(?<![\d:.]){_HOUR}:{_MINUTE}(?::(?P<second>[0-5]\d))?{_HALF_DAY}?(?!:?\d)", _time),
    Rule(rf"{_START}({_YEAR}) ?[-\u2013] ?({_YEAR}|\d\d){_END}(?!-\d)", _years),
    Rule(rf"{_START}([12]\d\d0)['\u2019]?s\b", lambda m: plural(year(int(m[1])))),
    Rule(rf"{_START}['\u2019]?([1-9]0)['\u2019]?s\b", lambda m: plural(cardinal(int(m[1])))),
)
# For what is left once amounts and measures have been read
YEARS = Rule(
    rf"{_START}(?:(?<=\b{_YEAR_CUE} ){_YEAR}|(?<!minus ){_YEAR}(?! {COUNTED})){_END}",
    lambda m: year(int(m[0])),
)
