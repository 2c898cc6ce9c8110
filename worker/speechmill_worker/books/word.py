"""Read a Word document: its body as it stands, with each chapter's notes after that chapter."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from speechmill_models.text.markup import RAISED
from speechmill_worker.books.book import Book, Passage, find_chapters
from speechmill_worker.books.lists import labelled
from speechmill_worker.books.marks import is_raised_mark
from speechmill_worker.books.word_numbering import Numbering, value_of

Element = Any

_SIGNS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_DROP_CAPITAL = f"{qn('w:pPr')}/{qn('w:framePr')}[@{qn('w:dropCap')}]"
_TEXTS = qn("w:t"), qn("m:t")
_NOTES = {qn("w:footnoteReference"): "footnotes", qn("w:endnoteReference"): "endnotes"}
# A text box is stored twice, and a tracked change keeps what was taken out.
_UNREAD = {"Fallback", "del", "moveFrom", "pPr", "rt"}
_GONE, _ON = ("del", "moveFrom", "vanish"), ("true", "1", "on")
_NAVIGATION = re.compile(r"toc (?:\d|heading)|table of figures")
_MARKS = ("footnote reference", "endnote reference", "page number")
_DEFAULT_FACTS = ("python-docx", "Word Document", "Un-named")


def read_word(file: BinaryIO) -> Book:
    document = docx.Document(file)
    reader, facts = _Reader(document), document.core_properties
    title, author = (fact * (fact not in _DEFAULT_FACTS) for fact in (facts.title, facts.author))
    book, cited = Book([], title, author), []
    capital = ""
    for paragraph in reader.paragraphs(document.element.body):
        styles = reader.styles_of(paragraph)
        names, level = _outline(paragraph, styles)
        text, capital = capital + reader.text(paragraph), ""
        if paragraph.find(_DROP_CAPITAL) is not None:  # which is a paragraph of its own
            capital = text
            continue
        passage = reader.numbered(paragraph, styles, Passage(text, level))
        if passage.text.strip() and not any(map(_NAVIGATION.fullmatch, names)):
            book.title = book.title or text * ("title" in names)
            book.passages.append(passage)
            cited.append(list(reader.notes(paragraph)))
    find_chapters(book)
    passages, book.passages, notes = book.passages, [], list[Passage]()
    for passage, own in zip(passages, cited, strict=True):
        if passage.chapter:
            book.passages += notes
            notes = []
        book.passages.append(passage)
        notes += own
    book.passages += notes
    return book


def _within(element: Element, stop: str) -> Iterator[Element]:
    """What it holds in order, less what is not read, and without going into a `stop`."""
    for child in element.iterchildren("{*}*"):
        if child.tag == stop:
            yield child
        elif child.tag.rpartition("}")[2] not in _UNREAD and not _is_contents(child):
            yield child
            yield from _within(child, stop)


def _is_contents(element: Element) -> bool:
    gallery = element.tag == qn("w:sdt") and value_of(
        element, "w:sdtPr/w:docPartObj/w:docPartGallery"
    )
    return gallery == "Table of Contents"


def _outline(paragraph: Element, styles: list[Element]) -> tuple[list[str], int]:
    """The names of its style and of those that it is based on, and its level as a heading."""
    names, level = list[str](), value_of(paragraph, "w:pPr/w:outlineLvl")
    for style in styles:
        names.append(name := (value_of(style, "w:name") or "").lower())
        built_in = re.fullmatch(r"heading ([1-9])", name)
        own = value_of(style, "w:pPr/w:outlineLvl") or (built_in and str(int(built_in[1]) - 1))
        level = level or own
    return names, (int(level) + 1) % 10 if level and level.isdecimal() else 0


def _entries(document: Any, kind: str) -> Iterator[Element]:
    """Of the document's part of that kind."""
    for link in document.part.rels.values():
        if link.reltype.endswith(f"/{kind}") and not link.is_external:
            yield from parse_xml(link.target_part.blob)


class _Reader:
    def __init__(self, document: Any) -> None:
        styles = document.styles.element.iterchildren(qn("w:style"))
        self._styles = {style.get(qn("w:styleId")): style for style in styles}
        self._numbering = Numbering(list(_entries(document, "numbering")))
        self._notes = {
            (kind, note.get(qn("w:id"))): note
            for kind in _NOTES.values()
            for note in _entries(document, kind)
        }

    def paragraphs(self, parent: Element) -> Iterator[Element]:
        """A text box's come after the one that it is anchored in."""
        for found in _within(parent, qn("w:p")):
            if found.tag == qn("w:p"):
                yield found
                yield from self.paragraphs(found)

    def styles_of(self, paragraph: Element) -> list[Element]:
        """Its own, and then those that it is based on."""
        found, style = list[Element](), self._styles.get(value_of(paragraph, "w:pPr/w:pStyle"))
        while style is not None and style not in found:
            found.append(style)
            style = self._styles.get(value_of(style, "w:basedOn"))
        return found

    def text(self, paragraph: Element) -> str:
        parts: list[str] = []
        for each in _within(paragraph, qn("w:p")):
            if each.tag in _TEXTS:
                parts.append(
                    self._of_run(each.getparent(), each.text or "", "".join(parts[-2:])[-8:])
                )
            elif each.tag in _SIGNS:
                parts.append(_SIGNS[each.tag])
            elif each.tag == qn("w:sym"):  # a glyph of some font, which gets the warning
                parts.append("\ufffd")
        return "".join(parts)

    def numbered(self, paragraph: Element, styles: list[Element], passage: Passage) -> Passage:
        """With its automatic number, which may be all the text that a heading has."""
        is_empty = not passage.text.strip()
        if is_empty and any(value_of(paragraph, f"w:pPr/w:rPr/w:{tag}") in _ON for tag in _GONE):
            return passage
        label = self._numbering.label(paragraph, styles)
        return passage if is_empty and not passage.level else labelled(label, passage)

    def notes(self, paragraph: Element) -> Iterator[Passage]:
        for each in _within(paragraph, qn("w:p")):
            note = self._notes.pop((_NOTES.get(each.tag, ""), each.get(qn("w:id"))), None)
            if note is not None:
                for own in self.paragraphs(note):
                    yield self.numbered(own, self.styles_of(own), Passage(self.text(own)))

    def _of_run(self, run: Element, text: str, before: str) -> str:
        style = self._styles.get(value_of(run, "w:rPr/w:rStyle"))
        is_mark = style is not None and (value_of(style, "w:name") or "").lower() in _MARKS
        if is_mark or value_of(run, "w:rPr/w:vanish") in _ON:
            return ""
        is_raised = value_of(run, "w:rPr/w:vertAlign") == "superscript"
        if is_raised:
            return "" if is_raised_mark(text, before) else text.translate(RAISED)
        return text
