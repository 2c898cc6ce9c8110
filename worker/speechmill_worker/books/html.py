"""Read HTML as a listener would have it: without navigation, page numbers or note marks."""

import re
from collections.abc import Container, Iterable
from html import escape
from itertools import groupby

import webencodings
from lxml import etree

from speechmill.errors import ErrorCode, JobError
from speechmill_worker.books.blocks import Block, Element, Walk
from speechmill_worker.books.book import Book, decoded, find_chapters, title_of
from speechmill_worker.books.styles import Styles

_CONTENTS = re.compile(
    r"(?i)\W*(?:(?:table of |brief )?contents|(?:list of )?illustrations|inhalt\w*|inhoud\w*"
    r"|table des matières|sommaire|[íi]ndice|contenido|sommario|sumário)\W*"
)
_LETTER = re.compile(r"[^\W\d_]")
_CHARSET = re.compile(rb"(?i)<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding)=[\"']?([\w-]{1,30})")
# libxml2 drops what follows these, where a browser reads on.
_END = re.compile(r"(?i)</(?:html|body)\s*>")
_CDATA = re.compile(r"(?s)<!\[CDATA\[(.*?)(?:\]\]>|\Z)")  # which HTML takes for a comment
_MIN_LINKS, _MAX_ENTRY_LETTERS = 3, 200


def read_html(data: bytes, encoding: str | None) -> Book:
    root = parse(data, encoding, "this")
    book = Book([])
    book.passages = [block.passage for block in blocks_of(root, book) if block.parts]
    book.title, book.language = root.findtext("head/title") or "", root.get("lang", "")
    book.author = ", ".join(root.xpath("//meta[@name='author' or @name='Author']/@content"))
    find_chapters(book)
    return book


def parse(data: bytes, encoding: str | None, name: str) -> Element:
    """As HTML, since many an EPUB's pages are not the XML that they should be."""
    stated = (found := _CHARSET.search(data[:4096])) and webencodings.lookup(found[1].decode())
    own = stated.name if stated and not stated.name.startswith("utf-") else None
    text = _END.sub("", decoded(data, own or encoding, name))
    text = _CDATA.sub(lambda found: escape(found[1]), text)
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(text.encode() + b"<p>", parser)
    if fatal := parser.error_log.filter_from_fatals():
        cause = fatal[0].message.partition(", use XML")[0]
        raise JobError(ErrorCode.NOT_TEXT, f"{name} cannot be read whole: {cause}")
    return root


def blocks_of(
    root: Element,
    book: Book,
    targets: Container[str] = (),
    sheets: Iterable[str] = (),
    *,
    has_contents: bool = False,
) -> list[Block]:
    """One that is left out has no parts, and stays for its ids. `book` gets the warnings."""
    styles = Styles(root, [*sheets, *(each.text or "" for each in root.iter("style"))])
    blocks = Walk(styles, targets).through(root)
    for is_links, group in groupby(range(len(blocks)), lambda n: _is_entry(blocks[n])):
        numbers = list(group)
        run, above = [blocks[n] for n in numbers], blocks[numbers[0] - 1]
        if not is_links:
            continue
        if _CONTENTS.fullmatch(above.text) or (has_contents and above.level):
            run.append(above)
        elif not has_contents:  # with nothing to say that it is a table of contents
            if len(run) < _MIN_LINKS or not all(map(_is_mere_link, run)):
                continue
            first = title_of(run[0].text)[:60]
            book.warnings.append(("unspoken", f"{len(run)} links are not read, from {first!r} on"))
        for block in run:
            block.parts = []
    if has_contents and all(block.level or not block.parts for block in blocks):
        for block in blocks:
            block.parts = []
    return blocks


def _is_entry(block: Block) -> bool:
    """Whether it may be a line of a table of contents."""
    num_linked, size = (len(_LETTER.findall("".join(each))) for each in (block.linked, block.parts))
    is_row = block.linked and "\t" in block.text
    is_short = size < _MAX_ENTRY_LETTERS and (is_row or 2 * num_linked > size)
    return not block.level and bool(is_short or _is_mere_link(block))


def _is_mere_link(block: Block) -> bool:
    """But for a number, such as its page's."""
    linked = "".join(block.linked)
    return bool(linked) and len(_LETTER.findall(linked)) == len(_LETTER.findall(block.text))
