"""The ZIP archive that an EPUB or a Word document is."""

import posixpath
import unicodedata
import zipfile
from typing import Any, BinaryIO

from lxml import etree

from speechmill.errors import ErrorCode, JobError

MAX_BYTES = 1 << 30  # packed, and unpacked
_MAX_FILES = 50_000
_MAX_MARKUP_BYTES = 100 << 20  # a parsed tree takes many times its size
_MARKUP = (".xml", ".rels")


class Archive:
    def __init__(self, file: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(file)
        members = self._zip.infolist()
        if len(members) > _MAX_FILES:
            raise _too_large(f"holds more than {_MAX_FILES:,} files")
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise _too_large(f"unpacks to more than {MAX_BYTES >> 30} GiB")
        if any(member.flag_bits & 1 for member in members):
            raise JobError(ErrorCode.NOT_TEXT, "this archive has a password: save it without one")
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise JobError(ErrorCode.NOT_TEXT, "this archive is packed in a way that no book is")
        # Books that were made on Windows or macOS may spell a name in two ways.
        self._members = {_key(m.filename): m for m in members} | {m.filename: m for m in members}
        self._num_left = _MAX_MARKUP_BYTES

    @property
    def names(self) -> list[str]:
        return self._zip.namelist()

    def size_of(self, name: str) -> int | None:
        member = self._members.get(name) or self._members.get(_key(name))
        return member.file_size if member else None

    def check_markup(self) -> None:
        """For a library that will read all of it."""
        self._spend(sum(m.file_size for m in self._zip.infolist() if m.filename.endswith(_MARKUP)))

    def read(self, name: str) -> bytes:
        if not (member := self._members.get(name) or self._members.get(_key(name))):
            raise JobError(ErrorCode.NOT_TEXT, f"this book is damaged: it lacks {name}")
        self._spend(member.file_size)
        with self._zip.open(member) as file:
            return file.read(member.file_size + 1)  # with a size, it unpacks no more than is stated

    def xml(self, name: str) -> Any:
        parser = etree.XMLParser(resolve_entities=False, recover=True)
        if (root := etree.fromstring(self.read(name).lstrip(), parser)) is None:
            raise JobError(ErrorCode.NOT_TEXT, f"this book is damaged: {name} is not XML")
        return root

    def _spend(self, num_bytes: int) -> None:
        self._num_left -= num_bytes
        if self._num_left < 0:
            raise _too_large(f"has more than {_MAX_MARKUP_BYTES >> 20} MiB of text and markup")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(name.replace("\\", "/"))).lower()


def _too_large(how: str) -> JobError:
    return JobError(ErrorCode.TOO_LARGE, f"this archive {how}, which is the limit for a book")
