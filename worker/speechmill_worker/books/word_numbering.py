"""Count a Word document's numbered paragraphs as Word does (ECMA-376, part 1, 17.9)."""

import re
from collections import defaultdict
from typing import Any

from docx.oxml.ns import qn

from speechmill_worker.books.lists import integer, numeral

Element = Any

_NUM_LEVELS = 9
_MAX_LABEL_CHARACTERS = 100


def value_of(element: Element | None, path: str) -> str | None:
    """Of a property. One that is there without a value is switched on."""
    found = None if element is None else element.find("/".join(map(qn, path.split("/"))))
    return None if found is None else str(found.get(qn("w:val"), "true"))


def _by_level(parent: Element, tag: str) -> dict[int, Element]:
    return {integer(each.get(qn("w:ilvl")), 0): each for each in parent.iterchildren(qn(tag))}


class Numbering:
    """Lists with one abstract definition share its counts, until one of them starts anew."""

    def __init__(self, definitions: list[Element]) -> None:
        """Takes the children of the document's numbering part."""
        abstracts = {
            each.get(qn("w:abstractNumId")): each
            for each in definitions
            if each.tag == qn("w:abstractNum")
        }
        of_style = {value_of(each, "w:styleLink") or "": key for key, each in abstracts.items()}
        linked = {key: value_of(each, "w:numStyleLink") for key, each in abstracts.items()}
        levels = {key: _by_level(each, "w:lvl") for key, each in abstracts.items()}
        self._lists: dict[str, tuple[str, dict[int, Element]]] = {}
        self._restarts: dict[tuple[str, int], int] = {}  # by list and level, until they are used
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        for each in (each for each in definitions if each.tag == qn("w:num")):
            name, key = each.get(qn("w:numId")), value_of(each, "w:abstractNumId") or ""
            key = of_style.get(style, key) if (style := linked.get(key)) else key
            own = {level: levels.get(key, {}).get(level) for level in range(_NUM_LEVELS)}
            for level, override in _by_level(each, "w:lvlOverride").items():
                own[level] = next(override.iterchildren(qn("w:lvl")), own.get(level))
                if start := value_of(override, "w:startOverride"):
                    self._restarts[name, level] = integer(start, 1)
            self._lists[name] = key, own

    def label(self, paragraph: Element, styles: list[Element]) -> str:
        """Counts the paragraph. `styles` has its own, and then those that it is based on."""
        if (name := _inherited([paragraph, *styles], "w:numId")) not in self._lists:
            return ""
        key, levels = self._lists[name]
        level, counts = _level_of(paragraph, styles, levels), self._counts[key]
        if level not in range(_NUM_LEVELS):
            return ""
        following = counts[level] + 1 if level in counts else _start(levels[level])
        counts[level] = self._restarts.pop((name, level), following)
        for deeper in range(level + 1, _NUM_LEVELS):
            if level < integer(value_of(levels[deeper], "w:lvlRestart"), deeper):
                counts.pop(deeper, None)

        def shown(found: re.Match[str]) -> str:
            own = levels[number := int(found[1]) - 1]
            if (kind := value_of(own, "w:numFmt") or "") in ("bullet", "none"):
                return ""
            count = counts.setdefault(number, _start(own))
            return numeral(count, is_lettered=kind.endswith("Letter"))

        if value_of(levels[level], "w:numFmt") == "bullet":
            return ""
        pattern = value_of(levels[level], "w:lvlText") or ""
        return re.sub(r"%([1-9])", shown, pattern[:_MAX_LABEL_CHARACTERS]).strip()


def _level_of(paragraph: Element, styles: list[Element], levels: dict[int, Element]) -> int:
    """The one that it states, or else the one that names its style."""
    if (stated := integer(_inherited([paragraph, *styles], "w:ilvl"), None)) is not None:
        return stated
    ids = [style.get(qn("w:styleId")) for style in styles]
    return next((n for n, each in levels.items() if value_of(each, "w:pStyle") in ids), 0)


def _inherited(owners: list[Element], tag: str) -> str:
    return next(filter(None, (value_of(each, f"w:pPr/w:numPr/{tag}") for each in owners)), "")


def _start(level: Element | None) -> int:
    return integer(value_of(level, "w:start"), 0)
