"""Take the marks of Markdown and of notes out of a text, and leave what a reader would say."""

import html
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import regex
from markdown_it import MarkdownIt

from speechmill_models.text.notes import note_marks
from speechmill_models.text.rules import ADDRESS

HIDDEN = "\u2063"  # which no clean text has
_TAGS = (
    "a|b|i|u|s|p|br|hr|em|strong|code|kbd|pre|sub|sup|img|span|div|center|details|summary|h[1-6]"
    "|[ou]l|li|table|t[rdh]|speak|break|prosody|emphasis|say-as"
)
_HTML = regex.compile(
    rf"(?i)</?(?:{_TAGS})(?: [\w-]{{1,30}}=[^<>]{{0,500}})? ?/?>|<!--.{{0,500}}?-->"
)
_ENTITY = regex.compile(r"&#?\w{1,30};")
_BETWEEN_WORDS = regex.compile(rf"(?<=\d){HIDDEN}++(?=\d)|(?<=\w[.,;:!?]){HIDDEN}++(?=\w)")
_BEFORE_A_STOP = regex.compile(rf" {HIDDEN}++(?=[.,;:!?](?![\w{HIDDEN}]))")
_AUTOLINK = regex.compile(rf"<({ADDRESS})>")
_RULE = regex.compile(r"[-*_=~#+|:`•·⁂❦§ \u2013—\u2500-\u259f]++|(?:```|~~~)[\w+-]{0,20}")
# The brackets of "[T]he" are hidden too, so that it stays one word.
_LAYOUT = regex.compile(
    r"^(?:#{1,6}(?= (?!of ))|(?:[-+*•‣◦▪>] )++)"
    r"|(?=[#{])(?<=^#.{0,200} )(?:#++|\{[-#.][^{}]{0,80}\})$"
    r"|(?<![\w\]])\[(?=\p{L}{1,3}\]\p{L})|(?<=\[\p{L}{1,3})\](?=\p{L})"
    r"|\\(?=[*_`#|\[\]()])|[\u2500-\u259f]++"
)
_OUTER_BARS = regex.compile(r"^[|│ ]++|(?<![|│ ])[|│ ]++$")
_BULLET = regex.compile(r"(?<= )[•‣◦▪](?= )")
_DELIMITER = regex.compile(rf"{ADDRESS}(*SKIP)(*FAIL)|(?<!\\)(?:\*++|_++|`++|~~|==)")
_SUP = regex.compile(r"(?i)<sup>([0-9]{1,3})</sup>")
_MAX_WORD = 50
RAISED = str.maketrans("0123456789-+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺")


def with_marks_hidden(paragraph: str) -> str:
    """With HIDDEN for each character of emphasis, layout and note marks. All else keeps its place.

    This goes by the whole paragraph, since only that shows whether a star has a partner.
    """
    if _RULE.fullmatch(paragraph):
        return HIDDEN * len(paragraph)
    text = _SUP.sub(lambda m: m[1].translate(RAISED).ljust(len(m[0]), HIDDEN), paragraph)
    if text.startswith(("|", "│")) or text.count(" | ") > 1:
        # Without a comma between them, the cells 3 and 1/2 are three and a half.
        text = regex.sub("[|│]", ",", _OUTER_BARS.sub(_hide, text))
    text = _hidden(text, _emphasis(text))
    return _BULLET.sub(",", _LAYOUT.sub(_hide, _hidden(text, note_marks(text))))


def _hide(found: regex.Match[str]) -> str:
    return HIDDEN * len(found[0])


def _hidden(text: str, spans: Iterable[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = HIDDEN * (end - start)
    return "".join(characters)


def _emphasis(text: str) -> Iterator[tuple[int, int]]:
    """The delimiters that pair up. Unlike CommonMark, it leaves the stars of 2*3*4 and *67."""
    unpaired: dict[str, list[int]] = defaultdict(list)
    for found in _DELIMITER.finditer(text):
        start, end = found.span()
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        places, opened = list(range(start, end)), unpaired[sign := text[start]]
        # Within a word, it has its partner in that word: F*ck and sh*t are not a pair.
        is_inner = sign == "*" and before.isalpha() and after.isalpha()
        while (
            opened
            and text[opened[-1] - 1 : opened[-1]].isalpha()
            and not _is_near(text, opened[-1], start)
        ):
            opened.pop()
        may_close = is_inner and opened and _is_near(text, opened[-1], start)
        if before != " " and (may_close or not after.isalnum()):
            while places and opened:
                yield from ((at, at + 1) for at in (opened.pop(), places.pop()))
        if (after not in " .,;:)" or sign == "`") and (is_inner or not before.isalnum()):
            opened += places


def _is_near(text: str, first: int, second: int) -> bool:
    """Whether two places are in one word."""
    return second - first < _MAX_WORD and " " not in text[first:second]


def without_marks(text: str) -> tuple[str, list[str]]:
    """Less what is hidden, and less the links' addresses, which it also gives."""
    text = _BEFORE_A_STOP.sub("", _BETWEEN_WORDS.sub(" ", text))
    text = _AUTOLINK.sub(r"\1", text.replace(HIDDEN, ""))
    text, addresses = _without_links(text) if "](" in text else (text, [])
    return " ".join(text.split()), addresses


def without_markup(text: str) -> tuple[str, list[str]]:
    """Less its tags too. Also gives those and the links' addresses, which a page would not show."""
    text, hidden = without_marks(text)
    hidden += _HTML.findall(text)
    text = _ENTITY.sub(_character, _HTML.sub(" ", text))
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
