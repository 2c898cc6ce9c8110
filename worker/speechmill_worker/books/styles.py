"""The little of a page's CSS that changes how it is read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_RULE = re.compile(r"(?<![^{}])([^{}]*+)\{([^{}]*+)\}")
_CLASS = re.compile(r"\s*(?:span|a)?\.([\w-]+)\s*")
_EFFECTS = {
    "raised": re.compile(r"(?i)vertical-align\s*:\s*(?:super|(?:text-)?top|0?\.[1-9]|[1-9])"),
    "line": re.compile(r"(?i)display\s*:\s*block"),
}
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")


@lru_cache(maxsize=8)  # each of a book's pages has the same few
def _effects_in(sheet: str) -> list[tuple[str, str]]:
    """Each with a class that has it."""
    return [
        (effect, name[1])
        for selectors, body in _RULE.findall(_COMMENT.sub("", sheet))
        for effect, pattern in _EFFECTS.items()
        if pattern.search(body)
        for name in map(_CLASS.fullmatch, selectors.rpartition(";")[2].split(","))
        if name
    ]


class Styles:
    def __init__(self, sheets: Iterable[str]) -> None:
        self._classes: dict[str, set[str]] = defaultdict(
            set, raised={"sup", "super", "superscript"}
        )
        for sheet in sheets:
            for effect, name in _effects_in(sheet):
                self._classes[effect].add(name)

    def is_raised(self, element: Any) -> bool:
        return element.tag == "sup" or self._has("raised", element)

    def is_line(self, element: Any) -> bool:
        """Whether it is a line of its own, though its tag does not say so."""
        return self._has("line", element)

    def is_hidden(self, element: Any) -> bool:
        """Not by a sheet, which may hide it only on some screens."""
        return element.get("hidden", "until-found") != "until-found" or bool(
            _HIDDEN.search(element.get("style", ""))
        )

    def _has(self, effect: str, element: Any) -> bool:
        is_styled = _EFFECTS[effect].search(element.get("style", ""))
        classes = element.get("class", "").split()
        return element.tag in ("span", "a", "small") and bool(
            is_styled or not self._classes[effect].isdisjoint(classes)
        )
