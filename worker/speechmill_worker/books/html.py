"""Read HTML as a listener would have it: without navigation, page numbers or note marks."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import webencodings
from lxml import etree

from speechmill.errors import ErrorCode, JobError
from speechmill_models.text.markup import RAISED
from speechmill_worker.books.book import Book, Passage, decoded, find_chapters

Element = Any

_BLOCKS = frozenset(
    """address article aside blockquote body caption center dd details div dl dt figcaption figure
    footer h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table tr
    ul""".split()  # noqa: SIM905
)
_UNREAD = frozenset(
    """annotation audio button canvas del desc iframe nav noscript rp rt script select style
    template title video""".split()  # noqa: SIM905
)
# By epub:type, role or class
_NAVIGATION = {"toc", "landmarks", "page-list", "pagelist", "loi", "lot", "index", "navigation"}
_MARK = re.compile(
    r"(?:page|line|^l)-?(?:num(?:ber)?|no)$|page-?break$"
    r"|noteref|footnote-?(?:ref|back)|fnanchor|backlink"
)
_MAX_MARK_CHARACTERS = 20
_NOTE_LABEL = re.compile(r"\[\w{1,4}\]|\(\d{1,4}\)|\[?[*†‡§¶↩↑^\ufe0e\ufe0f]+\]?")
_NUMBER = re.compile(r"\d{1,4}\.?")
_CONTENTS = re.compile(r"(?i)\W*(?:table of )?contents\W*")
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_CHARSET = re.compile(rb"(?i)<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding)=[\"']?([\w-]{1,30})")
# libxml2 drops what follows these, where a browser reads on.
_END = re.compile(r"(?i)</(?:html|body)\s*>")
_MIN_LINKS, _MAX_ENTRY_CHARACTERS = 3, 200


@dataclass
class Block:
    level: int = 0
    is_row: bool = False  # of a list or a table
    parts: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)  # of the places between the last block and it
    num_linked: int = 0  # of its characters, those that lead elsewhere in the book

    @property
    def passage(self) -> Passage:
        return Passage(
            re.sub(r"^[\s,]+|(?<![\s,])[\s,]*\t[\s,]*", _cell_gap, self.text), self.level
        )

    @property
    def text(self) -> str:
        return "".join(self.parts)


def _cell_gap(found: re.Match[str]) -> str:
    return ", " if found.start() and found.end() < len(found.string) else ""


def read_html(data: bytes, encoding: str | None) -> Book:
    root = parse(data, encoding, "this")
    book = Book([block.passage for block in blocks_of(root) if block.parts])
    book.title, book.language = root.findtext("head/title") or "", root.get("lang", "")
    book.author = ", ".join(root.xpath("//meta[@name='author' or @name='Author']/@content"))
    find_chapters(book)
    return book


def parse(data: bytes, encoding: str | None, name: str) -> Element:
    """As HTML, since many an EPUB's pages are not the XML that they should be."""
    stated = (found := _CHARSET.search(data[:4096])) and webencodings.lookup(found[1].decode())
    own = stated.name if stated and not stated.name.startswith("utf-") else None
    text = _END.sub("", decoded(data, own or encoding, name))
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(text.encode() + b"<p>", parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise JobError(ErrorCode.NOT_TEXT, f"{name} cannot be read whole: {fatal[0].message}")
    return root


def blocks_of(root: Element, targets: Container[str] = ()) -> list[Block]:
    """An id among `targets` begins a block. One without parts is there only for its ids."""
    blocks = _Walk(targets).through(root)
    for is_links, group in groupby(range(len(blocks)), lambda n: _is_entry(blocks[n])):
        run = list(group)
        has_heading = run[0] > 0 and _CONTENTS.fullmatch(blocks[run[0] - 1].text)
        if is_links and (has_heading or len(run) >= _MIN_LINKS):
            for number in range(run[0] - bool(has_heading), run[-1] + 1):
                blocks[number].parts = []
    return blocks


def _is_entry(block: Block) -> bool:
    """Whether it may be a line of a table of contents."""
    size = len("".join(block.text.split()))
    is_linked = block.num_linked > (0.8 * size if size > _MAX_ENTRY_CHARACTERS else size / 2)
    is_short_row = block.is_row and block.num_linked > size / 5 and size < _MAX_ENTRY_CHARACTERS / 2
    return not block.level and (is_linked or is_short_row)


class _Walk:
    def __init__(self, targets: Container[str]) -> None:
        self._targets = targets
        self._blocks: list[Block] = []
        self._block: Block | None = None
        self._ids: list[str] = []
        self._within: list[tuple[int, bool, bool, bool]] = [(0, False, False, False)]

    def through(self, root: Element) -> list[Block]:
        walk = etree.iterwalk(root, ("start", "end"))
        for event, element in walk:
            if event == "end":
                self._within.pop()
                self._block = None if element.tag in _BLOCKS else self._block
                self._add(element.tail)
            elif not self._enter(element):
                walk.skip_subtree()
        return [*self._blocks, Block(ids=self._ids)]

    def _enter(self, element: Element) -> bool:
        """Returns whether what it holds is still to be read."""
        tag, (level, is_row, is_link, is_pre) = element.tag, self._within[-1]
        level = int(tag[1]) if re.fullmatch("h[1-6]", tag) else level
        is_row, is_pre = is_row or tag in ("tr", "li"), is_pre or tag == "pre"
        self._within.append((level, is_row, is_link or _leads_within(element), is_pre))
        whole = self._whole_text(element)
        for each in element.iter() if whole is not None else [element]:
            self._ids += filter(None, (each.get("id"), each.tag == "a" and each.get("name")))
        if tag in _BLOCKS:
            self._block = None
        elif self._block and tag in ("br", "td", "th"):
            self._block.parts.append("\n" if tag == "br" else "\t")
        self._add(element.text if whole is None else whole)
        return whole is None

    def _whole_text(self, element: Element) -> str | None:
        """What stands for the element and all in it. None if it is read in the usual way."""
        tag, names = element.tag, f"{element.get('epub:type', '')} {element.get('role', '')}"
        kinds = {name.removeprefix("doc-") for name in names.split()}
        classes = element.get("class", "").lower().split()
        is_hidden = "hidden" in element.attrib or _HIDDEN.search(element.get("style", ""))
        if tag in _UNREAD or is_hidden or kinds & _NAVIGATION:
            return ""
        if tag == "img":  # only a drop capital is part of the text
            letter = element.get("alt", "")
            return letter if re.fullmatch(r"\W?[A-Z]", letter) else ""
        if tag == "math":
            return element.get("alttext") or " ".join(
                element.xpath(".//text()[not(ancestor::annotation)]")
            )
        is_raised = tag == "sup" or not {"sup", "super", "superscript"}.isdisjoint(classes)
        is_marked = any(map(_MARK.search, [*kinds, *classes]))
        if not (is_raised or is_marked or tag == "sub" or _leads_within(element)):
            return None
        if len(text := "".join(element.itertext()).strip()) > _MAX_MARK_CHARACTERS:
            return None
        return (
            ""
            if is_marked or self._is_note_mark(element, text, is_raised)
            else self._small(tag, text, is_raised)
        )

    def _is_note_mark(self, element: Element, text: str, is_raised: bool) -> bool:
        is_linked = any(map(_leads_within, element.iter("a")))
        if _NOTE_LABEL.fullmatch(text) or (
            is_linked and (is_raised or element.find(".//sup") is not None)
        ):
            return True
        # A number that leads to a note clings to a word, or opens the note. "Chapter 3" has a gap.
        if not (is_linked and _NUMBER.fullmatch(text)):
            return False
        if self._block:
            return not self._block.parts[-1][-1].isspace()
        return not self._within[-1][0] and bool((element.tail or "").strip())

    def _small(self, tag: str, text: str, is_raised: bool) -> str | None:
        """Raised and lowered digits keep their place, so that 5 m² is told from a note's mark."""
        if not re.fullmatch(r"[-+\u2212]?\d[\d,\u2013 ]*[-+]?", text):
            return None
        if is_raised:
            return text.replace("\u2212", "-").replace(" ", "").translate(RAISED)
        return text.translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")) if tag == "sub" else None

    def _add(self, text: str | None) -> None:
        if not text or not (self._block or text.strip()):
            return
        level, is_row, is_link, is_pre = self._within[-1]
        if text.strip():
            if not self._block or any(each in self._targets for each in self._ids):
                self._blocks.append(block := Block(level, is_row))
                self._block = block
            self._block.ids += self._ids
            self._ids = []
        if self._block:
            self._block.parts.append(re.sub(r"\t" if is_pre else r"\s+", " ", text))
            self._block.num_linked += is_link * len("".join(text.split()))


def _leads_within(element: Element) -> bool:
    return element.tag == "a" and not re.match(r"\w+:|//|$", element.get("href", ""))
