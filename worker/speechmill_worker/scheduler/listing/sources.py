"""Find the files under a folder or a prefix, and the name that each has in the output."""

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from speechmill import locations
from speechmill.errors import ErrorCode, JobError, OutageError
from speechmill.places.local import version_of
from speechmill.places.places import Places
from speechmill.places.s3 import S3Object

_Child = tuple[str, str, tuple[str, ...], tuple[Path, ...]]  # path, URI, name, folders above


class Found(NamedTuple):
    uri: str
    name: str  # under the output folder
    version: str = ""
    size: int = 0
    is_regular: bool = True  # not a pipe, a socket, a device or a system's own
    error: JobError | None = None


def walk(
    places: Places, source: str, ignored: Collection[str] = (), after: str | None = None
) -> Iterator[Found]:
    """Yield every file once, in a fixed order, from behind the name `after`.

    What is `ignored` is not entered. Raises JobError if the source itself cannot be listed.
    """
    places.check(source)
    if locations.is_s3(source):
        return _walk_prefix(places, source, tuple(map(locations.as_folder, ignored)), after)
    paths = {locations.to_path(uri).resolve() for uri in ignored if locations.is_local(uri)}
    return _walk_folder(places, locations.to_path(source), paths, after)


def _walk_prefix(
    places: Places, source: str, ignored: tuple[str, ...], after: str | None
) -> Iterator[Found]:
    folder = locations.as_folder(source)
    prefix = locations.split_s3(folder)[1]
    if prefix and folder != source and (item := _object_at(places, source)):
        if after is None:
            yield Found(source, source.rpartition("/")[2], item.version, item.size)
        return
    for item in places.s3.listing(folder, "" if after is None else prefix + after):
        name = item.key.removeprefix(prefix)
        if not (folder + name).startswith(ignored):
            yield Found(
                folder + name, name, item.version, item.size, not locations.is_systems(name)
            )


def _object_at(places: Places, source: str) -> S3Object | None:
    """A policy for `team/*` refuses to say whether there is a key `team`."""
    try:
        return places.s3.head(source)
    except JobError as error:
        if error.code != ErrorCode.PERMISSION_DENIED:
            raise
        if next(places.s3.listing(locations.as_folder(source)), None) is None:
            raise
        return None


def _walk_folder(
    places: Places, source: Path, ignored: Collection[Path], after: str | None
) -> Iterator[Found]:
    """Paths are strings here: with pathlib, each file costs more than its stat does."""
    passed, unwanted = () if after is None else tuple(after.split("/")), set(map(str, ignored))

    def children(folder: Path, parts: tuple[str, ...], above: tuple[Path, ...]) -> Iterator[_Child]:
        path, uri = os.path.join(folder, ""), locations.as_folder(folder.as_uri())  # noqa: PTH118
        here = ((*parts, name) for name in sorted(places.names_in(folder)))
        ahead = (p for p in here if p > passed or (p == passed[: len(p)] and p != passed))
        return ((path + p[-1], uri + quote_from_bytes(os.fsencode(p[-1])), p, above) for p in ahead)

    try:
        if source.is_dir():
            stack = [children(source, (), (source.resolve(),))]
        else:
            source.lstat()
            stack = [iter([] if passed else [(str(source), source.as_uri(), (source.name,), ())])]
    except OSError as error:
        fault, shown = JobError.from_read(error), locations.display(source.as_uri())
        message = f"cannot list {shown}: {error.strerror}"
        raise type(fault)(fault.code, message, not fault.may_pass) from error

    while stack:
        if (child := next(stack[-1], None)) is None:
            stack.pop()
            continue
        path, uri, parts, above = child
        name = "/".join(parts)
        if above and locations.is_systems(parts[-1]):
            yield from [Found(uri, name, is_regular=False)] * (parts > passed)
            continue
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                places.check(uri)
                status = Path(path).stat()
            if stat.S_ISDIR(status.st_mode):
                real = Path(path).resolve()
                # A link to a folder above it would lead round in circles.
                if real not in ignored and not any(a.is_relative_to(real) for a in above):
                    stack.append(children(Path(path), parts, (*above, real)))
            elif path not in unwanted:
                is_regular = stat.S_ISREG(status.st_mode)
                yield Found(uri, name, version_of(status), status.st_size, is_regular)
        except JobError as error:
            yield Found(uri, name, error=error)
        except OSError as error:
            if isinstance(fault := JobError.from_read(error), OutageError):
                raise fault from error
            yield Found(uri, name, error=fault)
