"""The little of a page's CSS that changes how it is read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import cssselect
from lxml import etree

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_RULE = re.compile(r"(?<![^{}])([^{}]*+)\{([^{}]*+)\}")
_CLASS = re.compile(r"\s*(?:span|a)?\.([\w-]+)\s*")
_EFFECTS = {
    "raised": re.compile(r"(?i)vertical-align\s*:\s*(?:super|(?:text-)?top|0?\.[1-9]|[1-9])"),
    "line": re.compile(r"(?i)display\s*:\s*block"),
}
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_LIST_STYLE = re.compile(r"(?i)(?<![\w-])list-style(?:-type)?\s*:([^;]*)")
_MAX_LIST_RULES, _MAX_SELECTOR_CHARACTERS = 200, 200  # of one sheet


def _rules_in(sheet: str) -> Iterator[tuple[list[str], str]]:
    """Each one's selectors, and its declarations."""
    for selectors, body in _RULE.findall(_COMMENT.sub("", sheet)):
        yield selectors.rpartition(";")[2].split(","), body


@lru_cache(maxsize=8)  # each of a book's pages has the same few
def _effects_in(sheet: str) -> list[tuple[str, str]]:
    """Each with a class that has it."""
    return [
        (effect, name[1])
        for selectors, body in _rules_in(sheet)
        for effect, pattern in _EFFECTS.items()
        if pattern.search(body)
        for name in map(_CLASS.fullmatch, selectors)
        if name
    ]


@lru_cache(maxsize=8)
def _list_rules_in(sheet: str) -> list[tuple[tuple[int, int, int], Any, str]]:
    """Each selector's specificity, its XPath, and the `list-style` that it sets."""
    rules, translator = [], cssselect.HTMLTranslator()
    for selectors, body in _rules_in(sheet):
        if found := _LIST_STYLE.search(body):
            for text in selectors:
                with suppress(cssselect.SelectorError, etree.XPathError):
                    [selector] = cssselect.parse(text[:_MAX_SELECTOR_CHARACTERS])
                    path = translator.selector_to_xpath(selector, translate_pseudo_elements=True)
                    rules.append((selector.specificity(), etree.XPath(path), found[1]))
    return rules[:_MAX_LIST_RULES]


class Styles:
    def __init__(self, root: Any, sheets: Iterable[str]) -> None:
        self._root, self._sheets = root, list(sheets)
        self._classes: dict[str, set[str]] = defaultdict(
            set, raised={"sup", "super", "superscript"}
        )
        for sheet in self._sheets:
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

    def list_style(self, element: Any) -> str:
        """Its own, and not one that it inherits."""
        inline = _LIST_STYLE.search(element.get("style", ""))
        return (inline[1] if inline else self._list_styles.get(element, "")).lower()

    @cached_property
    def _list_styles(self) -> dict[Any, str]:
        styles = {}
        rules = (rule for sheet in self._sheets for rule in _list_rules_in(sheet))
        for _, path, style in sorted(rules, key=lambda rule: rule[0]):
            with suppress(etree.XPathError):  # a selector with a namespace
                styles.update(dict.fromkeys(path(self._root), style))
        return styles

    def _has(self, effect: str, element: Any) -> bool:
        is_styled = _EFFECTS[effect].search(element.get("style", ""))
        classes = element.get("class", "").split()
        return element.tag in ("span", "a", "small") and bool(
            is_styled or not self._classes[effect].isdisjoint(classes)
        )
