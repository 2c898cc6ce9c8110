"""The little of a page's CSS that changes how it is read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_RULE = re.compile(r"(?<![^{}])([^{}]*+)\{([^{}]*+)\}")
_EFFECTS = {
    "raised": re.compile(r"(?i)vertical-align\s*:\s*(?:super|(?:text-)?top|0?\.[1-9]|[1-9])"),
    "line": re.compile(r"(?i)display\s*:\s*block"),
    "unnumbered": re.compile(r"(?i)list-style(?:-type)?\s*:\s*(?:none|disc|circle|square)"),
    "lettered": re.compile(r"(?i)list-style(?:-type)?\s*:\s*(?:low|upp)er-(?:alpha|latin)"),
}
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")


@lru_cache(maxsize=8)  # each of a book's pages has the same few
def _effects_in(sheet: str) -> list[tuple[str, str]]:
    """Each with a selector that has it."""
    return [
        (effect, " ".join(selector.replace(">", " ").split()))
        for selectors, body in _RULE.findall(_COMMENT.sub("", sheet))
        for effect, pattern in _EFFECTS.items()
        if pattern.search(body)
        for selector in selectors.rpartition(";")[2].split(",")
    ]


def _by_class(element: Any) -> set[str]:
    """The selectors that name it by one class."""
    names = element.get("class", "").split()
    return {f"{tag}.{name}" for name in names for tag in ("", element.tag)}


class Styles:
    def __init__(self, sheets: Iterable[str]) -> None:
        self._selectors: dict[str, set[str]] = defaultdict(
            set, raised={".sup", ".super", ".superscript"}
        )
        for sheet in sheets:
            for effect, selector in _effects_in(sheet):
                self._selectors[effect].add(selector)

    def is_raised(self, element: Any) -> bool:
        return element.tag == "sup" or self._inline_has("raised", element)

    def is_line(self, element: Any) -> bool:
        """Whether it is a line of its own, though its tag does not say so."""
        return self._inline_has("line", element)

    def is_unnumbered(self, item: Any) -> bool:
        return self._item_has("unnumbered", item)

    def is_lettered(self, item: Any) -> bool:
        return self._item_has("lettered", item)

    def is_hidden(self, element: Any) -> bool:
        """Not by a sheet, which may hide it only on some screens."""
        return element.get("hidden", "until-found") != "until-found" or bool(
            _HIDDEN.search(element.get("style", ""))
        )

    def _inline_has(self, effect: str, element: Any) -> bool:
        is_inline = element.tag in ("span", "a", "small")
        return is_inline and self._has(effect, element, _by_class(element))

    def _item_has(self, effect: str, item: Any) -> bool:
        lists = {"ol", *_by_class(parent := item.getparent())}
        own = {"li", *_by_class(item), *(f"{each} li" for each in lists)}
        return self._has(effect, item, own) or self._has(effect, parent, lists)

    def _has(self, effect: str, element: Any, selectors: set[str]) -> bool:
        is_styled = _EFFECTS[effect].search(element.get("style", ""))
        return bool(is_styled or self._selectors[effect] & selectors)
