"""Take the marks of Markdown out of a text, and leave what a reader would say."""

import html
from functools import cache

import regex
from markdown_it import MarkdownIt

from speechmill_models.text.rules import ADDRESS

_TAGS = (
    "a|b|i|u|s|p|br|hr|em|strong|code|kbd|pre|sub|sup|img|span|div|center|details|summary|h[1-6]"
    "|[ou]l|li|table|t[rdh]|speak|break|prosody|emphasis|say-as"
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
    text, hidden = _without_links(text) if "](" in text else (text, [])
    hidden += _HTML.findall(text)
    text = _ENTITY.sub(_character, _HTML.sub(" ", text))
    for pattern, replacement in _MARKS:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()), hidden


def _without_links(text: str) -> tuple[str, list[str]]:
    """Only links are left to a parser: CommonMark takes the stars of 2*3*4 for emphasis."""
    shown, addresses = [], []
    tokens = _link_parser().parseInline(text)[0].children or []
    for token in tokens:
        shown.append(token.content)
        if address := token.attrGet("href") or token.attrGet("src"):
            addresses.append(str(address))
    return "".join(shown), addresses


@cache
def _link_parser() -> MarkdownIt:
    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            """In "[sic](again)" both words are to be said."""
            return not {".", "/", "#"}.isdisjoint(url)

        def normalizeLink(self, url: str) -> str:
            return url

    return Parser("zero").enable(["link", "image"])


def _character(entity: regex.Match[str]) -> str:
    """unescape() would also take the start of an unknown name, as in &notes;."""
    character = html.unescape(entity[0])
    return character if len(character) == 1 else entity[0]
