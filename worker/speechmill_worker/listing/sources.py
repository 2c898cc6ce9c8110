"""Find the files under a folder or a prefix, and the name that each has in the output."""

import os
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from speechmill import locations
from speechmill.errors import JobError
from speechmill.places.local import version_of
from speechmill.places.places import Places


@dataclass(frozen=True, slots=True)
class Found:
    uri: str
    name: str  # under the output folder
    version: str = ""
    size: int = 0
    is_regular: bool = True  # not a pipe, a socket or a device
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
    if prefix and folder != source and (item := places.s3.head(source)):
        if after is None:
            yield Found(source, source.rpartition("/")[2], item.version, item.size)
        return
    for item in places.s3.listing(folder, "" if after is None else prefix + after):
        name = item.key.removeprefix(prefix)
        if not (folder + name).startswith(ignored):
            yield Found(folder + name, name, item.version, item.size)


def _walk_folder(
    places: Places, source: Path, ignored: Collection[Path], after: str | None
) -> Iterator[Found]:
    passed = () if after is None else tuple(after.split("/"))

    def children(
        folder: Path, parts: tuple[str, ...], above: tuple[Path, ...]
    ) -> Iterator[tuple[Path, tuple[str, ...], tuple[Path, ...]]]:
        names = sorted(os.listdir(folder))  # noqa: PTH208
        here = ((*parts, name) for name in names)
        ahead = (p for p in here if p > passed or (p == passed[: len(p)] and p != passed))
        return ((folder / p[-1], p, above) for p in ahead)

    try:
        if source.is_dir():
            stack = [children(source, (), (source.resolve(),))]
        else:
            source.lstat()
            stack = [iter([] if passed else [(source, (source.name,), ())])]
    except OSError as error:
        code, shown = JobError.from_read(error).code, locations.display(source.as_uri())
        raise JobError(code, f"cannot list {shown}: {error.strerror}") from error

    while stack:
        if (child := next(stack[-1], None)) is None:
            stack.pop()
            continue
        path, parts, above = child
        uri, name = path.as_uri(), "/".join(parts)
        try:
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                places.check(uri)
                status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                real = path.resolve()
                # A link to a folder above it would lead round in circles.
                if real not in ignored and not any(a.is_relative_to(real) for a in above):
                    stack.append(children(path, parts, (*above, real)))
            elif path not in ignored:
                is_regular = stat.S_ISREG(status.st_mode)
                yield Found(uri, name, version_of(status), status.st_size, is_regular)
        except JobError as error:
            yield Found(uri, name, error=error)
        except OSError as error:
            yield Found(uri, name, error=JobError.from_read(error))
