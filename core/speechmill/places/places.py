"""One way in to every kind of place, which can be confined to some roots."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, cast

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.places import local, web
from speechmill.places.access import Roots
from speechmill.places.base import CHUNK_BYTES, Opened, Sink, Tick
from speechmill.places.s3 import S3, S3Reader, S3Sink
from speechmill.places.scratch import Scratch

_BINARY = "application/octet-stream"


@dataclass(frozen=True)
class Places:
    max_download_bytes: int  # from the web
    s3: S3 = field(default_factory=S3)
    roots: Roots | None = None  # None allows everything
    scratch: Scratch = field(default_factory=Scratch)

    @property
    def _check_opened(self) -> local.Check:
        return self.roots.check_opened if self.roots else None

    def within(self, roots: Sequence[str] | None) -> "Places":
        return replace(self, roots=None if roots is None else Roots(roots))

    def check(self, uri: str) -> None:
        if self.roots:
            self.roots.check(uri)

    def check_there(self, uri: str) -> None:
        """Raise unless it is a file, a folder or in a bucket. An empty prefix may yet fill."""
        if locations.is_s3(uri):
            self.s3.check_bucket(uri)
        elif locations.is_local(uri) and not os.path.exists(locations.to_path(uri)):  # noqa: PTH110
            raise JobError(ErrorCode.NOT_FOUND, f"there is no {locations.display(uri)}")

    def check_writable(self, folder: str) -> None:
        """Raise unless files can be made under it."""
        if locations.is_s3(folder):
            self.s3.check_bucket(folder)
        else:
            local.check_writable(locations.to_path(folder))

    @contextmanager
    def open(self, uri: str, tick: Tick = lambda: None) -> Iterator[Opened]:
        """What is not local is copied to a file without a name, which no crash can leave behind."""
        self.check(uri)
        if locations.is_local(uri):
            with local.open_file(locations.to_path(uri), self._check_opened) as opened:
                yield opened
            return
        try:
            with self.scratch.room(tick) as take, cast(BinaryIO, tempfile.TemporaryFile()) as file:
                if locations.is_s3(uri):
                    version = self.s3.download(uri, file, tick, take)
                else:
                    version = web.download(
                        uri, file, tick, take, self.check, self.max_download_bytes
                    )
                file.seek(0)
                yield Opened(file, version)
        except OSError as error:
            message = f"cannot keep a copy in {tempfile.gettempdir()}: {error.strerror or error}"
            raise JobError(ErrorCode.READ_FAILED, message) from error

    @contextmanager
    def open_lazily(self, uri: str) -> Iterator[Opened]:
        """As `open`, but an S3 object is fetched only where it is read, and has no descriptor."""
        if not locations.is_s3(uri):
            with self.open(uri) as opened:
                yield opened
            return
        self.check(uri)
        if (item := self.s3.head(uri)) is None:
            raise JobError(ErrorCode.NOT_FOUND, f"there is no {uri}")
        with io.BufferedReader(S3Reader(self.s3, uri, item), CHUNK_BYTES) as file:
            yield Opened(file, item.version)

    def version(self, uri: str) -> str | None:
        """None if it is gone, or only a download would tell."""
        self.check(uri)
        if locations.is_s3(uri):
            return item.version if (item := self.s3.head(uri)) else None
        return local.version_at(locations.to_path(uri)) if locations.is_local(uri) else None

    def is_gone(self, uri: str) -> bool:
        """False also where that cannot be told."""
        try:
            self.check(uri)
            return (locations.is_local(uri) or locations.is_s3(uri)) and not self.exists(uri)
        except JobError:
            return False

    def exists(self, uri: str) -> bool:
        if locations.is_s3(uri):
            return self.s3.head(uri) is not None
        return local.version_at(locations.to_path(uri)) is not None

    def sink(self, uri: str, writer: str, content_type: str = _BINARY) -> Sink:
        """`writer` names the draft, so no two that write in one folder at once may share it."""
        self.check(uri)
        if locations.is_s3(uri):
            return S3Sink(self.s3, uri, content_type)
        return local.FileSink(locations.to_path(uri), writer, self._check_opened)

    def write(
        self, uri: str, writer: str, pieces: Iterable[str], content_type: str = _BINARY
    ) -> None:
        self.write_bytes(uri, writer, map(str.encode, pieces), content_type)

    def write_bytes(
        self,
        uri: str,
        writer: str,
        pieces: Iterable[bytes],
        content_type: str = _BINARY,
        expected: str | None = None,
    ) -> None:
        sink = self.sink(uri, writer, content_type)
        try:
            for piece in pieces:
                sink.write(piece)
            sink.commit(expected)
        except BaseException:
            sink.abort()
            raise

    def delete(self, uri: str) -> None:
        if locations.is_s3(uri):
            self.s3.delete(uri)
        else:
            local.delete(locations.to_path(uri), self._check_opened)

    def delete_if_empty(self, folder: str) -> None:
        """A bucket has no empty folders."""
        if locations.is_local(folder):
            local.delete_if_empty(locations.to_path(folder), self._check_opened)

    def names_in(self, folder: Path) -> list[str]:
        """Raises OSError too."""
        return local.names_in(folder, self._check_opened)

    def delete_folder(self, uri: str) -> None:
        if locations.is_s3(uri):
            self.s3.delete_all(locations.as_folder(uri))
        else:
            with local.writing(path := locations.to_path(uri)), suppress(FileNotFoundError):
                shutil.rmtree(path)

    def delete_draft(self, uri: str, writer: str) -> None:
        if locations.is_local(uri):
            self.delete(local.draft_path(locations.to_path(uri), writer).as_uri())
