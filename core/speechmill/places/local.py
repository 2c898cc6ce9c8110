"""Files on this machine. What is written appears whole or not at all."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from speechmill.errors import ErrorCode, JobError
from speechmill.places.base import ABSENT, Opened

_BUFFER_BYTES = 1 << 16  # given a size, Python does not ask whether each file is a terminal


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


def version_at(path: Path) -> str | None:
    try:
        return version_of(path.stat())
    except OSError:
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


@contextmanager
def open_file(path: Path) -> Iterator[Opened]:
    """Raises on leaving if the file changed meanwhile."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise JobError(ErrorCode.NOT_AUDIO, "this is a folder, a pipe or a device, not a file")
        with path.open("rb", _BUFFER_BYTES) as file:
            version = version_of(os.fstat(file.fileno()))
            yield Opened(file, version)
            # Another file may have been renamed over it. One that was moved away was read whole.
            if {version_of(os.fstat(file.fileno())), version_at(path) or version} != {version}:
                raise JobError(ErrorCode.SOURCE_CHANGED, "the file changed while it was read")
    except OSError as error:
        raise JobError.from_read(error) from error


class FileSink:
    """Writes a hidden draft, named for its writer, that replaces the file once it is on disk."""

    def __init__(self, path: Path, writer: str) -> None:
        self._path = path
        self._draft = draft_path(path, writer)
        with writing(path):
            try:
                self._file = self._draft.open("xb", _BUFFER_BYTES)  # never through a link
            except (FileNotFoundError, FileExistsError):
                path.parent.mkdir(parents=True, exist_ok=True)
                self._draft.unlink(missing_ok=True)
                self._file = self._draft.open("xb", _BUFFER_BYTES)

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
            self._draft.replace(self._path)

    def _is_at(self, version: str) -> bool:
        if version == ABSENT:
            return not os.path.lexists(self._path)
        return version_at(self._path) == version

    def abort(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self._draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        denied = isinstance(error, PermissionError)
        code = ErrorCode.PERMISSION_DENIED if denied else ErrorCode.WRITE_FAILED
        raise JobError(code, f"cannot write {path}: {error.strerror or error}") from error
