"""Walk a page's tree, and gather the text of its paragraphs, headings and rows."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lxml import etree

from speechmill_worker.books.book import Passage
from speechmill_worker.books.lists import labelled, labels_of
from speechmill_worker.books.marks import kinds_of, leads_within, marked_text
from speechmill_worker.books.styles import Styles

Element = Any

_BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details div dl dt figcaption figure
    footer h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table tr
    ul""".split()  # noqa: SIM905
)
_UNREAD = frozenset(
    """annotation audio button canvas del desc epub:case iframe nav noscript rp rt script select
    style template title video""".split()  # noqa: SIM905
)
_NAVIGATION = {"toc", "landmarks", "page-list", "pagelist", "loi", "lot", "index", "navigation"}
_NOTES = re.compile(r"(?i)(?<!\S)(?:(?:foot|end|rear)-?notes?|notes|references)(?!\S)")


@dataclass
class Block:
    level: int = 0  # of a heading
    parts: list[str] = field(default_factory=list)  # with a tab between two cells
    ids: list[str] = field(default_factory=list)  # of the places between the last block and it
    linked: list[str] = field(default_factory=list)  # the parts that lead elsewhere in the book
    label: str = ""  # the number of the item that it begins

    @property
    def text(self) -> str:
        return "".join(self.parts)

    @property
    def passage(self) -> Passage:
        cells = filter(None, map(str.strip, self.text.split("\t")))
        return labelled(self.label, Passage(", ".join(cells), self.level))


class _Context(NamedTuple):
    level: int = 0
    is_link: bool = False
    is_preformatted: bool = False
    is_note: bool = False  # whose number is a mark


class Walk:
    def __init__(self, styles: Styles, targets: Container[str]) -> None:
        """An id among `targets` begins a block."""
        self._styles, self._targets = styles, targets
        self._blocks: list[Block] = []
        self._block: Block | None = None
        self._ids: list[str] = []
        self._within = [_Context()]
        self._labels: dict[Element, str] = {}  # of the items still to come
        self._label = ""  # until its item's text begins

    def through(self, root: Element) -> list[Block]:
        """The last has no text, and is there for the ids at the page's end."""
        walk = etree.iterwalk(root, ("start", "end"))
        for event, element in walk:
            if event == "end":
                self._within.pop()
                if element.tag == "li":  # one without text gives its number to nothing else
                    self._label = ""
                self._break_at(element)
                self._add(element.tail)
            elif not self._enter(element):
                walk.skip_subtree()
        return [*self._blocks, Block(ids=self._ids)]

    def _enter(self, element: Element) -> bool:
        """Returns whether what it holds is still to be read."""
        tag, outer = element.tag, self._within[-1]
        level = int(tag[1]) if re.fullmatch("h[1-6]", tag) else outer.level
        is_link = outer.is_link or leads_within(element)
        is_preformatted = outer.is_preformatted or tag == "pre"
        names = " ".join([*kinds_of(element), element.get("class", ""), element.get("id", "")])
        is_note = outer.is_note or bool(_NOTES.search(names))
        self._within.append(_Context(level, is_link, is_preformatted, is_note))
        if tag == "ol":
            self._labels.update(labels_of(element, self._styles))
        if (label := self._labels.pop(element, "")) and not is_note:
            self._label = label
        self._break_at(element)
        if self._block and tag in ("br", "td", "th"):
            self._block.parts.append("\n" if tag == "br" else "\t")
        whole = self._whole_text(element)
        for each in [element] if whole is None else element.iter():
            self._ids += filter(None, (each.get("id"), each.tag == "a" and each.get("name")))
        self._add(element.text if whole is None else whole)
        return whole is None

    def _break_at(self, element: Element) -> None:
        if element.tag in _BLOCKS:
            self._block = None
        elif self._block and self._styles.is_line(element) and self._block.parts[-1] != "\n":
            self._block.parts.append("\n")

    def _whole_text(self, element: Element) -> str | None:
        """What stands for the element and all in it. None if it is read in the usual way."""
        tag = element.tag
        if tag in _UNREAD or self._styles.is_hidden(element) or kinds_of(element) & _NAVIGATION:
            return ""
        if tag == "img":  # only a drop capital is part of the text
            return letter if re.fullmatch(r"\W?[A-Z]", letter := element.get("alt", "")) else ""
        if tag == "math":
            texts = element.xpath(".//text()[not(ancestor::annotation)]")
            return element.get("alttext") or " ".join(texts)
        before = "".join(part[-8:] for part in self._block.parts[-3:]) if self._block else ""
        return marked_text(element, self._styles, before, in_heading=bool(self._within[-1].level))

    def _add(self, text: str | None) -> None:
        level, is_link, is_preformatted, _ = self._within[-1]
        if text and text.strip():
            if not self._block or any(each in self._targets for each in self._ids):
                self._blocks.append(Block(level, label=self._label))
                self._block, self._label = self._blocks[-1], ""
            self._block.ids += self._ids
            self._block.linked += [text] * is_link
            self._ids = []
        if (
            text
            and self._block
            and (text.strip() or self._block.parts[-1] != "\n" or is_preformatted)
        ):
            self._block.parts.append(re.sub(r"\t" if is_preformatted else r"\s+", " ", text))
