"""Read EPUB 2 and 3: the spine gives the order, and the table of contents the chapters."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from speechmill.errors import ErrorCode, JobError
from speechmill_worker.books import html
from speechmill_worker.books.archive import Archive
from speechmill_worker.books.blocks import Element
from speechmill_worker.books.book import Book, find_chapters, title_of
from speechmill_worker.books.cover import MAX_COVER_BYTES

CONTAINER = "META-INF/container.xml"
# These only hide a font from those who would copy it.
_OBFUSCATIONS = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_LICENCES = ("rights.xml", "sinf.xml", "license.lcpl")


class _Item(NamedTuple):
    name: str  # in the archive
    media_type: str
    properties: list[str]


def read_epub(archive: Archive, container: str, tick: Callable[[], None]) -> Book:
    """`container` is where CONTAINER is: people also zip the folder that holds a book."""
    top = container[: -len(CONTAINER)]
    if archive.size_of(encryption := f"{top}META-INF/encryption.xml"):
        methods = archive.xml(encryption).iterfind(".//{*}EncryptionMethod")
        if any(method.get("Algorithm") not in _OBFUSCATIONS for method in methods):
            raise _protected()
    if (rootfile := archive.xml(container).find(".//{*}rootfile")) is None:
        raise JobError(ErrorCode.NOT_TEXT, f"this book is damaged: {CONTAINER} names no package")
    try:
        return _Package(archive, top + unquote(rootfile.get("full-path", ""))).read(tick)
    except JobError as error:  # some shops encrypt the pages and do not list them
        if error.code == ErrorCode.NOT_TEXT and any(n.endswith(_LICENCES) for n in archive.names):
            raise _protected() from error
        raise


def _protected() -> JobError:
    return JobError(ErrorCode.NOT_TEXT, "this EPUB is protected by DRM: use a copy without it")


def _place(base: str, href: str) -> tuple[str, str]:
    """The name in the archive, and the id in that file."""
    path, _, fragment = href.partition("#")
    name = posixpath.join(posixpath.dirname(base), unquote(path)) if path else base
    return posixpath.normpath(name), unquote(fragment)


class _Package:
    def __init__(self, archive: Archive, name: str) -> None:
        self._archive, self._name, self._root = archive, name, archive.xml(name)
        self._css: dict[str, str] = {}  # by name
        self._items = {
            item.get("id"): _Item(
                _place(name, item.get("href", ""))[0],
                item.get("media-type", ""),
                item.get("properties", "").split(),
            )
            for item in self._root.iterfind(".//{*}manifest/{*}item")
        }

    def read(self, tick: Callable[[], None]) -> Book:
        book = Book([], next(self._facts("title"), ""), ", ".join(self._authors()))
        book.language, book.cover = next(self._facts("language"), ""), self._cover()
        titles: dict[str, dict[str, str]] = defaultdict(dict)  # by file, then by id
        for (name, place), title in self._contents():
            titles[name.lower()][place] = title_of(title)
        contents = self._guide("toc") | {
            i.name for i in self._items.values() if "nav" in i.properties
        }
        aside, title = [], ""
        for reference in self._root.iterfind(".//{*}spine/{*}itemref"):
            tick()
            if not (item := self._items.get(reference.get("idref"))):
                message = f"this book is damaged: it lacks its part {reference.get('idref')!r}"
                raise JobError(ErrorCode.NOT_TEXT, message)
            if item.media_type.startswith("image/") and "svg" not in item.media_type:
                continue
            own = titles[item.name.lower()]
            page, has_contents = self._page(item.name), item.name in contents
            sheets = self._sheets(item.name, page)
            blocks = html.blocks_of(page, book, own, sheets, has_contents=has_contents)
            if reference.get("linear") == "no":
                aside += [item.name] * any(len(block.text.split()) > 3 for block in blocks)
                continue
            ids = {each for block in blocks for each in block.ids}
            # An entry whose id is missing leads to the file's start, as it does in a reader.
            title = next((own[each] for each in own if each not in ids), title)
            for block in blocks:
                title = next((own[each] for each in reversed(block.ids) if each in own), title)
                if block.parts:
                    book.passages.append(block.passage._replace(chapter=title))
                if block.text or block is not blocks[-1] or item.name in self._guide("cover"):
                    title = ""
        if aside:
            names = ", ".join(aside[:10])
            book.warnings.append(
                ("unspoken", f"not in the book's reading order, so not read: {names}")
            )
        if sum(bool(passage.chapter) for passage in book.passages) < 2:
            find_chapters(book)
        return book

    def _page(self, name: str) -> Element:
        return html.parse(self._archive.read(name), None, name)

    def _sheets(self, name: str, page: Element) -> Iterator[str]:
        for link in page.iterfind(".//link[@href]"):
            if (sheet := _place(name, link.get("href"))[0]).endswith(".css"):
                if sheet not in self._css and self._archive.size_of(sheet):
                    self._css[sheet] = self._archive.read(sheet).decode(errors="replace")
                yield self._css.get(sheet, "")

    def _facts(self, name: str) -> Iterator[str]:
        return (
            each.text for each in self._root.iterfind(f".//{{*}}metadata//{{*}}{name}") if each.text
        )

    def _authors(self) -> list[str]:
        """Not its translators or illustrators, unless it has no others."""
        roles = {
            meta.get("refines", "")[1:]: (meta.text or "").strip()
            for meta in self._root.iterfind(".//{*}meta[@property='role']")
        }
        authors = [
            each.text
            for each in self._root.iterfind(".//{*}creator")
            if each.get("{http://www.idpf.org/2007/opf}role", roles.get(each.get("id"), "aut"))
            == "aut"
            and each.text
        ]
        return authors or list(self._facts("creator"))

    def _guide(self, kind: str) -> set[str]:
        references = self._root.iterfind(f".//{{*}}guide/{{*}}reference[@type='{kind}']")
        return {_place(self._name, each.get("href", ""))[0] for each in references}

    def _cover(self) -> bytes:
        named = {meta.get("content") for meta in self._root.iterfind(".//{*}meta[@name='cover']")}
        for key, item in self._items.items():
            is_cover = "cover-image" in item.properties or {key, item.name} & named
            if is_cover and item.media_type.startswith("image/"):
                size = self._archive.size_of(item.name)
                # What is no picture at all gets the warning.
                return self._archive.read(item.name) if size and size <= MAX_COVER_BYTES else b"?"
        return b""

    def _contents(self) -> Iterator[tuple[tuple[str, str], str]]:
        """Each entry's place and title, from EPUB 3's table or else from EPUB 2's."""
        there = [item for item in self._items.values() if self._archive.size_of(item.name)]
        for item in (item for item in there if "nav" in item.properties):
            navs = list(self._page(item.name).iter("nav"))
            tocs = [nav for nav in navs if "toc" in nav.get("epub:type", "").split()] or navs
            if links := tocs and tocs[0].findall(".//a[@href]"):
                yield from (
                    (_place(item.name, a.get("href")), "".join(a.itertext())) for a in links
                )
                return
        for item in (item for item in there if item.media_type == "application/x-dtbncx+xml"):
            for point in self._archive.xml(item.name).iterfind(".//{*}navMap//{*}navPoint"):
                if (content := point.find("{*}content")) is not None:
                    title = point.findtext("{*}navLabel/{*}text", "")
                    yield _place(item.name, content.get("src", "")), title
