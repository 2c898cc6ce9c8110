"""Find a text's paragraphs, however its lines were broken, and clean them."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

from speechmill_models.text.hyphens import Hyphens

# For use in a character class
_UNSEEN = (
    r"\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e"
    r"\u2060-\u2064\u2066-\u2069\ufeff"
)
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_INVISIBLE = re.compile(rf"[{_UNSEEN}]+")
# Persian, the Indic scripts and emoji are spelt with joiners.
_IDLE_JOINER = re.compile(r"(?<![\u0600-\u1dff\u2600-\U0010ffff])[\u200c\u200d]+")
_LINE = re.compile(r"([^\n\r\f\v\x85\u2028\u2029]*)(\f?(?:\r\n?|\n)\f?|.|\Z)", re.DOTALL)
_RULE = r"[^\p{L}\p{N}]*+$"
_CHAPTER = (
    r"(?=[A-Z])(?i:chapter|part|book|act|scene) (?:\d+|[IVXLC]+|[A-Z][\w-]+)"
    r"(?:\.?$|(?:[.:]| [-\u2013—]) [^.]{1,60}$)"
)
_HEADING = regex.compile(rf"#{{1,6}} |\||{_RULE}|{_CHAPTER}")
_BULLET = regex.compile(r"[-*+•‣◦▪] ")
_NUMBERED = regex.compile(r"\(?(?:\d{1,3}|[a-z])[.)] ")
_STOP = regex.compile(r"\p{STerm}")
_CLOSED = regex.compile(r"[\p{STerm}:][\p{Pe}\p{Pf}\"']{0,3}$")
_LOWER = regex.compile(r"\W{0,3}\p{Ll}")
_UPPER = regex.compile(r"\W{0,3}\p{Lu}")
_WIDE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]")
_DASHED = regex.compile(r"\p{L}—$")
# A terminal's colours, and the > before quoted lines
_DRESSING = re.compile(r"(?<![^\n\r])(?: {0,3}>)+(?![=\d])|\x1b\[[0-9;]{0,40}[mK]")
_MIN_WIDTH, _MAX_WIDTH = 20, 135


def clean(text: str) -> str:
    return " ".join(_IDLE_JOINER.sub("", _INVISIBLE.sub("", text)).split())


def paragraphs(text: str, hyphens: Hyphens) -> Iterator[str]:
    """A heading, an item of a list and a line that stands alone each count as one."""
    for lines in _blocks(_DRESSING.sub("", text)):
        width, is_prose = _wrap_width(lines), _is_prose(lines)
        parts = [lines[0]]
        for line, following in pairwise(lines):
            if _stands_apart(line, following, parts[0]):
                yield "".join(parts)
                parts = []
            elif mended := hyphens.mended(line, following):
                parts[-1] = mended
            elif not _runs_on(line, following, width, is_prose):
                yield "".join(parts)
                parts = []
            elif not (
                _DASHED.match(line[-2:]) or (_WIDE.match(line[-1]) and _WIDE.match(following))
            ):
                parts.append(" ")
            parts.append(following)
        yield "".join(parts)


def _blocks(text: str) -> Iterator[list[str]]:
    """The lines between blank lines."""
    lines: list[str] = []
    is_mid_word = False
    for found in _LINE.finditer(text):
        if line := clean(found[1]):
            if is_mid_word and lines and len(lines[-1]) < _MAX_WIDTH * 20:
                line = lines.pop() + line
            lines.append(line)
        is_mid_word = found[1].endswith("\xad") and found[1][-2:-1].isalpha()
        if lines and (not line or found[2] == "\u2029"):
            yield lines
            lines = []
    if lines:
        yield lines


def _is_full(line: str, following: str, width: int, share: float = 0.8) -> bool:
    next_word = "." if _WIDE.match(following) else following[:width].partition(" ")[0]
    return len(line) + 1 + len(next_word) > share * width


def _wrap_width(lines: list[str]) -> int | None:
    """None if these lines were not broken to fit a margin."""
    widths = sorted(map(len, lines))
    width = widths[len(widths) * 9 // 10]  # a long address may stick out
    if not _MIN_WIDTH <= width <= _MAX_WIDTH:
        return None
    is_narrow, has_stops = width < 50, any(map(_STOP.search, lines))
    begin_anew = all(_UPPER.match(line) and not line.isupper() for line in lines)
    if begin_anew and (len(lines) > 3 or is_narrow):
        return None
    breaks = [pair for pair in pairwise(lines) if not _CLOSED.search(pair[0][-4:])]
    if not breaks and len(lines) > 2:
        return None
    if is_narrow and not has_stops:  # like a list of commands, unless every break was forced
        is_forced = all(_is_full(*pair, widths[-1], 1) for pair in breaks)
        return width if is_forced and len(lines) > 5 else None
    num_full = sum(_is_full(*pair, width) for pair in breaks)
    return width if num_full >= (0.5 if has_stops else 0.9) * len(breaks) else None


def _is_prose(lines: list[str]) -> bool:
    """Whether sentences here have stops and capitals, so that a line without them goes on."""
    return any(map(_STOP.search, lines)) and not any(
        line.endswith(".") and _LOWER.match(following) for line, following in pairwise(lines)
    )


def _stands_apart(line: str, following: str, first: str) -> bool:
    is_title = line is first and _HEADING.match(line) and not _LOWER.match(following)
    if is_title or line.startswith("#") or _BULLET.match(following):
        return True
    # Wrapping may put a number or "Part Two." at the start of a line.
    may_end = bool(_CLOSED.search(line[-4:]) or _NUMBERED.match(first))
    if _NUMBERED.match(following):
        return may_end or following.startswith(("1.", "1)"))
    return bool(_HEADING.match(following)) and (may_end or not following[0].isalpha())


def _runs_on(line: str, following: str, width: int | None, is_prose: bool) -> bool:
    if width and _is_full(line, following, width):
        return True
    is_open = line.endswith(",") or (is_prose and not _CLOSED.search(line[-4:]))
    return is_open and bool(_LOWER.match(following))
