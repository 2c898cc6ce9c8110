"""Read the source that a job is to speak. Its bytes say what it is, whatever it is called."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import BinaryIO

from speechmill.decoding import readable
from speechmill.errors import ErrorCode, JobError
from speechmill.transcript.speech import MAX_CHARACTERS
from speechmill_worker.books.book import Book, decoded, title_of
from speechmill_worker.books.plain import read_plain

_ADVICE = "give an EPUB, a DOCX, an HTML, a Markdown or a plain text file"
_ZIP = b"PK\x03\x04"
# python-docx raises the last two for a part that is missing, or of another kind.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, KeyError, ValueError
_REFUSED = {
    rb"\s*%PDF-": "a PDF, which does not say in what order its text is read",
    rb"\s*\{\\rtf": "an RTF document",
    rb".{60}(?:BOOKMOBI|TEXtREAd)|CONT\x02|\xeaDRMION": "a Kindle book",
    rb"\xd0\xcf\x11\xe0": "an old Word document, or one with a password",
}
_HTML = re.compile(
    r"(?is)\s*+(?:<\?xml[^>]*>\s*+|<!--.*?-->\s*+)*+"
    r"(?:<!doctype html|<(?:html|head|body|meta|title)\b"
    # A fragment. Markdown may open with a tag too, but then it has marks of its own.
    r"|<(?:h[1-6]|p|div|section|article|main)\b[^>]*>(?!.*\n(?:#{1,6} |\n[^<\s][^<]*\n\n)))"
)


def check_size(file: BinaryIO) -> None:
    from speechmill_worker.books.archive import MAX_BYTES

    size = os.fstat(file.fileno()).st_size
    _refuse_by_name(start := os.pread(file.fileno(), 100, 0))
    if start.startswith(_ZIP) and size > MAX_BYTES:
        message = f"this archive is over {MAX_BYTES >> 30} GiB, which is the limit for a book"
        raise JobError(ErrorCode.TOO_LARGE, message)
    if not start.startswith(_ZIP) and size > 4 * MAX_CHARACTERS:
        raise _too_long()


def read_book(
    file: BinaryIO, encoding: str | None = None, tick: Callable[[], None] = lambda: None
) -> Book:
    file.seek(0)
    _refuse_by_name(start := file.read(100))
    book = (
        _of_archive(file, tick)
        if start.startswith(_ZIP)
        else _of_text(start + file.read(), encoding)
    )
    if not any(passage.text.strip() for passage in book.passages):
        raise JobError(ErrorCode.EMPTY_FILE, "the file holds no text")
    if sum(len(passage.text) for passage in book.passages) > MAX_CHARACTERS:
        raise _too_long()
    book.title, book.author = title_of(book.title), title_of(book.author)
    return book


def _refuse_by_name(start: bytes) -> None:
    for signature, what in _REFUSED.items():
        if re.match(signature, start, re.DOTALL):
            raise JobError(ErrorCode.NOT_TEXT, f"this is {what}: {_ADVICE}")


def _of_text(data: bytes, encoding: str | None) -> Book:
    from speechmill_worker.books.html import read_html

    # A page may name its own encoding, so it is recognised before it is decoded.
    if _HTML.match(rough := decoded(data, encoding, errors="replace")):
        return read_html(data, encoding)
    if "\0" in rough or rough.lstrip().startswith("<?xml"):
        message = f"this is not plain text; it begins with {readable(data[:16])}: {_ADVICE}"
        raise JobError(ErrorCode.NOT_TEXT, message)
    return read_plain(decoded(data, encoding))


def _of_archive(file: BinaryIO, tick: Callable[[], None]) -> Book:
    from lxml.etree import LxmlError

    from speechmill_worker.books.archive import Archive
    from speechmill_worker.books.epub import CONTAINER, read_epub
    from speechmill_worker.books.word import read_word

    try:
        archive = Archive(file)
        if containers := [name for name in archive.names if name.endswith(CONTAINER)]:
            return read_epub(archive, min(containers, key=len), tick)
        if any(name.startswith("word/") for name in archive.names):
            archive.check_markup()
            return read_word(file)
    except (*_DAMAGE, LxmlError) as error:
        message = f"this book is damaged or cut short: {error}"
        raise JobError(ErrorCode.NOT_TEXT, message) from error
    raise JobError(ErrorCode.NOT_TEXT, f"this is a ZIP archive, but no EPUB or DOCX: {_ADVICE}")


def _too_long() -> JobError:
    message = f"a text has at most {MAX_CHARACTERS:,} characters: split it into several files"
    return JobError(ErrorCode.TOO_LONG, message)
