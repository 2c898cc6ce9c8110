"""Numbers that name something rather than count it, and a telephone's keys, in English."""

from functools import cache, partial

import regex

from speechmill_models.text.dates import COUNTED
from speechmill_models.text.numbers import digits
from speechmill_models.text.rules import Match, Rule

_PRESS = r"(?i:(?:press|dial|push|hit|tap|enter|key|punch)(?:es|s|l?ed|l?ing)?|followed by)"
_CALL = r"(?i:(?:call|dial|phone|ring|rang|text)(?:s|d|l?ed|l?ing)?)"
_CODE = (
    r"(?i:zip|zipcode|postcode|passcode|password|code|pin|ext|extension|tel|telephone|fax|isbn|id"
    r"|(?:account|phone|card|serial|order|reference|tracking|confirmation|routing|policy|booking"
    r"|ticket|case|invoice|security|emergency) (?:number|no))"
)
_STATE = (
    "(?:A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|P[AR]|RI"
    "|S[CD]|T[NX]|UT|V[AT]|W[AIVY]|Alabama|Alaska|Arizona|Arkansas|California|Carolina|Colorado"
    "|Connecticut|Dakota|Delaware|Florida|Georgia|Hampshire|Hawaii|Idaho|Illinois|Indiana|Iowa"
    "|Jersey|Kansas|Kentucky|Louisiana|Maine|Maryland|Massachusetts|Michigan|Minnesota|Mississippi"
    "|Missouri|Montana|Nebraska|Nevada|New Mexico|New York|Ohio|Oklahoma|Oregon|Pennsylvania"
    "|Rhode Island|Tennessee|Texas|Utah|Vermont|Virginia|Washington|Wisconsin|Wyoming)"
)
_END = rf"(?![\w%°]|[.,:/]\d| (?:{COUNTED}|[BA]\.?[CD]\b))"


def _grouped(found: Match) -> str:
    groups = regex.findall(r"\d+", found[0])
    return "plus " * found[0].startswith("+") + ", ".join(map(digits, groups))


def _keys(names: dict[str, str], found: Match) -> str:
    return " ".join(names.get(key) or digits(key) for key in found[0])


@cache
def key_rules(region: str) -> tuple[Rule, ...]:
    """Outside North America, a pound is money."""
    keys = partial(_keys, {"*": "star", "#": "pound" if region in ("", "US", "CA") else "hash"})
    return (
        # *67 and #31#, or keys that a word nearby shows to be such
        Rule(r"(?<![\w*#])(?:\*#?\d[\d*#]{0,20}|#\d[\d*]{0,20}#|\d{1,20}#)(?![\w*#])", keys),
        Rule(rf"(?<=\b{_PRESS} (?:the )?[\"'“\u2018]?)[*#]{{1,2}}\d{{0,20}}(?![\w*#])", keys),
        Rule(rf"(?<=\b{_PRESS} [^.!?]{{0,80}}[ \"'“(])[*#](?![\w*#]| \d| of\b)", keys),
        Rule(
            r"(?<![\w*#])[*#](?=[\"'”\u2019)]? (?:(?:or|and) [*#] )?(?:key|button|sign)s?\b)", keys
        ),
        Rule(r"(?<![\w#&])#(?= ?\d| of\b)", "number"),
        Rule(r"(?<=\b[A-G])#(?!#)", "sharp"),
        Rule(r"(?<![\w#&])#(?=\p{L})", "hashtag"),
    )


CODES = (
    Rule(
        r"(?<![\w.,+-])(?:\+\d{1,3}(?:[ .-]\(?\d{1,5}\)?){2,5}(?<=[\d ().-]{7})|\+\d{8,15}"
        r"|\(?0\d{2,4}\)?(?: \d{3,6}){1,2}"
        r"|(?:1[-. ])?(?:\(\d{3}\) ?\d{3}[-. ]|\d{3}[-.]\d{3}[-.]|\d{3} \d{3}[- ])\d{4}"
        r"|\d{5}-(?!\d000)\d{4}|1-8\d\d(?=-\p{Lu})"
        r"|\d{1,5}(?:-\d{1,7}){2,6}(?<=[\d-]{10}))(?![\d%]|[-.,]\d)",
        _grouped,
    ),
    # Otherwise these are a range, as in 966-1016.
    Rule(
        r"(?<![\w.,+\p{Sc}-])(?=\d{3}-\d{4}(?![\d%]|[-.,]\d))(?:(?=555|\d+-(?:0|(?!1|20|\d\d[05]0)))"
        rf"|(?<=\b(?:{_CALL}|(?i:number|tel|telephone|fax|reach|contact))\b[^.!?]{{0,30}}))\d+-\d+",
        _grouped,
    ),
    Rule(r"\b(?i:ext)\.?(?= ?\d)", "extension"),
    Rule(
        rf"(?=\d)(?<=\b(?:{_CODE}\.?(?: (?:is|was|number)|[:,])*(?<!extension \w+s)"
        rf"|{_CALL}(?::| (?:\w{{2,4}} )?(?:at|on))?) (?:number )?[\"'“\u2018]?)"
        rf"(?!(?!911)\d+ (?:of|the|an?)\b)\d{{3,20}}(?:[ -]\d{{2,8}}){{0,6}}{_END}",
        _grouped,
    ),
    Rule(
        rf"(?=\d)(?:(?<=\b{_STATE},? |\b(?i:zip|postal code)[^.!?]{{0,60}} )\d{{5}}"
        rf"|(?<=\bnumber (?:is|was) )\d{{7,15}}){_END}",
        _grouped,
    ),
    Rule(
        r"(?<![\w\p{Sc}]|\d[.,])(?:911|999)(?= (?:call|operator|dispatch|emergenc|system|is the))"
        r"|(?<=\b(?i:the|a) )911(?= (?:tape|record|transcript|line|cent|service|log))"
        r"|(?<=\b(?:to|[Aa]|or) )911(?=[.,;!?](?!\d)|$)(?<!\d to 911)",
        _grouped,
    ),
)
