"""Files on this machine. What is written appears whole or not at all."""

import fcntl
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError, OutageError
from speechmill.places.base import ABSENT, Opened

_BUFFER_BYTES = 1 << 16  # given a size, Python does not ask whether each file is a terminal
_FOLDER = os.O_DIRECTORY | getattr(os, "O_PATH", os.O_RDONLY)  # which needs no right to list it

# Is given the real path of what was opened, and raises if that is not allowed.
Check = Callable[[Path], None] | None


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


def version_at(path: Path) -> str | None:
    """Raises only if its disk is down, which must not pass for the file's being gone."""
    try:
        return version_of(path.stat())
    except OSError as error:
        if isinstance(fault := JobError.from_read(error), OutageError):
            raise fault from error
        return None


def age_seconds(version: str) -> float:
    """Since the file of this version was last written."""
    return time.time() - int(version.partition("-")[2]) / 1e9


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise JobError(ErrorCode.WRITE_FAILED, f"{existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise JobError(ErrorCode.PERMISSION_DENIED, f"cannot write in {existing}")


def draft_path(path: Path, writer: str) -> Path:
    return path.with_name(f".speechmill-{writer}.part")


def is_draft(name: str) -> bool:
    return name.startswith(".speechmill-") and name.endswith(".part")


def opened_path(descriptor: int) -> Path:
    """Where an open file or folder really is, whatever links led there."""
    if sys.platform == "darwin":
        name = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
        return Path(os.fsdecode(name.rstrip(b"\0")))
    return Path(f"/proc/self/fd/{descriptor}").readlink()


@contextmanager
def open_file(path: Path, check: Check = None) -> Iterator[Opened]:
    """Raises on leaving if the file changed meanwhile."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise JobError(ErrorCode.NOT_AUDIO, "this is a folder, a pipe or a device, not a file")
        with path.open("rb", _BUFFER_BYTES) as file:
            if check:
                check(opened_path(file.fileno()))
            version = version_of(os.fstat(file.fileno()))
            yield Opened(file, version)
            # Another file may have been renamed over it. One that was moved away was read whole.
            if {version_of(os.fstat(file.fileno())), version_at(path) or version} != {version}:
                raise JobError(ErrorCode.SOURCE_CHANGED, "the file changed while it was read")
    except OSError as error:
        raise JobError.from_read(error) from error


@contextmanager
def open_folder(path: Path, check: Check, name: str = "", *, make: bool = False) -> Iterator[int]:
    """Gives a descriptor, so that a link which is put in its place later leads nothing astray.

    The check is of the entry with this name in it. Raises OSError.
    """
    try:
        descriptor = os.open(path, _FOLDER)
    except FileNotFoundError:
        if not make or path == path.parent:
            raise
        with open_folder(path.parent, check, f"{path.name}/{name}", make=True) as parent:
            with suppress(FileExistsError):
                os.mkdir(path.name, dir_fd=parent)
            descriptor = os.open(path.name, _FOLDER, dir_fd=parent)
    try:
        if check:
            check(opened_path(descriptor) / name)
        yield descriptor
    finally:
        os.close(descriptor)


def names_in(path: Path, check: Check) -> list[str]:
    """Raises OSError."""
    with open_folder(path, check) as folder:
        listed = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        return os.listdir(listed)  # noqa: PTH208
    finally:
        os.close(listed)


def delete(path: Path, check: Check) -> None:
    with (
        writing(path),
        suppress(FileNotFoundError),
        open_folder(path.parent, check, path.name) as folder,
    ):
        os.unlink(path.name, dir_fd=folder)


def delete_if_empty(folder: Path, check: Check) -> None:
    with suppress(OSError), open_folder(folder.parent, check, folder.name) as parent:
        os.rmdir(folder.name, dir_fd=parent)


class FileSink:
    """Writes a hidden draft, named for its writer, that replaces the file once it is on disk."""

    def __init__(self, path: Path, writer: str, check: Check = None) -> None:
        self._path, self._draft = path, draft_path(path, writer).name
        with writing(path), ExitStack() as stack:
            self._folder = stack.enter_context(
                open_folder(path.parent, check, path.name, make=True)
            )
            try:
                self._file = self._create()
            except FileExistsError:
                os.unlink(self._draft, dir_fd=self._folder)
                self._file = self._create()
            self._closing = stack.pop_all()

    def _create(self) -> BinaryIO:
        opener = partial(os.open, mode=0o666, dir_fd=self._folder)
        return open(self._draft, "xb", _BUFFER_BYTES, opener=opener)  # never through a link

    def write(self, data: bytes) -> None:
        with writing(self._path):
            self._file.write(data)

    def commit(self, expected: str | None = None) -> None:
        with writing(self._path):
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            if expected is not None and not self._is_at(expected):
                raise JobError(ErrorCode.SOURCE_CHANGED, f"{self._path} changed meanwhile")
            os.replace(
                self._draft, self._path.name, src_dir_fd=self._folder, dst_dir_fd=self._folder
            )
        self._closing.close()
        self._draft = ""

    def _is_at(self, version: str) -> bool:
        if version == ABSENT:
            return not os.path.lexists(self._path)
        return version_at(self._path) == version

    def abort(self) -> None:
        with suppress(OSError):
            self._file.close()
        with self._closing, suppress(OSError):
            if draft := self._draft:
                self._draft = ""
                os.unlink(draft, dir_fd=self._folder)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JobError.from_system(error, ErrorCode.WRITE_FAILED, f"cannot write {path}") from error
