"""Rewrite what a pattern finds as words.

Every repeat in a rule's pattern is bounded or cannot be tried again, which keeps the time linear.
"""

from collections.abc import Callable, Iterable

import regex

Match = regex.Match[str]
Reading = Callable[[Match], str | None]  # None leaves the text as it is

# Of a page or a mailbox, without the punctuation that follows it
ADDRESS = (
    r"(?:\b(?:(?:https?|ftp)://|www\.)[^\s<>\"|`*]{1,500}"
    r"|(?<![A-Za-z0-9][\w.+-]?)[A-Za-z0-9][\w.+-]{0,63}@[\w-]{1,63}\.[\w.-]{1,190})"
    r"(?<=[A-Za-z0-9/])"
)
_WORDLIKE = regex.compile(r"[\p{L}\p{M}\p{N}]")


class Rule:
    def __init__(self, pattern: str, reading: Reading | str) -> None:
        # The module's \d takes in digits that are too new for int().
        self._pattern = regex.compile(pattern.replace(r"\d", "[0-9]"), regex.V1)
        self._reading = reading

    def apply(self, text: str) -> str:
        return self._pattern.sub(self._replace, text)

    def _replace(self, found: Match) -> str:
        words = self._reading if isinstance(self._reading, str) else self._reading(found)
        if words is None:
            return found[0]
        start, end = found.span()
        before = start > 0 and _WORDLIKE.match(found.string, start - 1)
        after = _WORDLIKE.match(found.string, end)
        return f"{' ' if before else ''}{words}{' ' if after else ''}"


def apply(rules: Iterable[Rule], text: str) -> str:
    for rule in rules:
        text = rule.apply(text)
    return text


def any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(regex.escape, sorted(texts, key=len, reverse=True)))})"
