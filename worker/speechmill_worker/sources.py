"""Find the files under a command's sources, and the name that each has in the output."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from speechmill import locations
from speechmill.errors import JobError


@dataclass(frozen=True)
class Found:
    path: Path
    name: Path  # under the output folder
    version: str = ""
    size: int = 0
    is_regular: bool = False  # not a pipe, a socket or a device
    error: JobError | None = None


def walk(sources: Sequence[Path], ignored: Collection[Path]) -> Iterator[Found]:
    """Yield every file once, in order of name. `ignored` holds resolved paths, not entered."""
    named = {source for source in sources if source.is_dir()}
    for source in dict.fromkeys(sources):
        if not named.isdisjoint(source.parents):  # a folder that was also named holds it
            continue
        start = Path() if source in named else Path(source.name)
        stack: list[tuple[Path, Path, tuple[Path, ...]]] = [(source, start, ())]
        while stack:
            path, name, above = stack.pop()
            try:
                status = path.stat()
                if stat.S_ISDIR(status.st_mode):
                    real = path.resolve()
                    # A link to a folder above it would lead round in circles.
                    if not above or not (
                        real in ignored or any(a.is_relative_to(real) for a in above)
                    ):
                        inside = (*above, real)
                        children = sorted(os.listdir(path), reverse=True)  # noqa: PTH208
                        stack += [(path / child, name / child, inside) for child in children]
                elif path not in ignored:
                    is_regular = stat.S_ISREG(status.st_mode)
                    yield Found(
                        path, name, locations.version_of(status), status.st_size, is_regular
                    )
            except OSError as error:
                yield Found(
                    path, name if name.parts else Path(path.name), error=JobError.from_read(error)
                )
