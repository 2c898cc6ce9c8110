"""Take the marks of Markdown out of a text, and leave what a reader would say."""

import html

import regex

from speechmill_models.text.rules import ADDRESS

_TAGS = (
    "a|b|i|u|s|p|br|hr|em|strong|code|kbd|pre|sub|sup|img|span|div|center|details|summary|h[1-6]"
    "|[ou]l|li|table|t[rdh]|speak|break|prosody|emphasis|say-as"
)
_LINK = regex.compile(
    r"!?\[([^\[\]]{0,300})\]"
    r"\(((?=[^\s()]{0,500}[./#])(?:[^\s()]|\([^\s()]{0,100}\)){1,500}+(?: \"[^\"]{0,300}\")?)\)"
)
_HTML = regex.compile(
    rf"(?i)</?(?:{_TAGS})(?: [\w-]{{1,30}}=[^<>]{{0,500}})? ?/?>|<!--.{{0,500}}?-->"
)
_ENTITY = regex.compile(r"&#?\w{1,30};")
_MARKS = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?=[*_`#|\[\]()])", ""),
        (rf"<({ADDRESS})>", r"\1"),
        (r"^(?:[>#]++ ?|[-+•‣◦▪] )++", ""),
        (r"(?<=\p{L})\*++(?=\p{L})", ""),
        # Without a comma between them, the cells 3 and 1/2 are three and a half.
        (r"^[|│ ]++|[|│][|│ ]*+$", ""),
        (r" ?[|│][|│ ]*+", ", "),
        # A star between two terms multiplies them, and an address needs its underscores.
        (
            rf"(?:{ADDRESS}|(?<=\d)\*\*?(?=\d)|(?<=[\w)] )\*(?= [\d(]| \p{{L}}\b)|(?<=\w)==(?=\w))"
            r"(*SKIP)(*FAIL)|[*_`•‣◦▪\u2500-\u259f]|~~++|==(?:=++|(?! ))|##++",
            " ",
        ),
    )
]


def without_markup(text: str) -> tuple[str, list[str]]:
    """Also gives the links' addresses and the tags, which a page would not show."""
    hidden = [link[2] for link in _LINK.finditer(text)]
    text = _LINK.sub(r"\1", text)
    hidden += _HTML.findall(text)
    text = _ENTITY.sub(_character, _HTML.sub(" ", text))
    for pattern, replacement in _MARKS:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()), hidden


def _character(entity: regex.Match[str]) -> str:
    """unescape() would also take the start of an unknown name, as in &notes;."""
    character = html.unescape(entity[0])
    return character if len(character) == 1 else entity[0]
