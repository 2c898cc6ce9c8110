"""Which sound tracks the option `tracks` means in a file. They are counted from 1."""

from contextlib import suppress
from typing import BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.transcript.languages import language_code
from speechmill.transcript.options import ALL
from speechmill_worker.audio.decode.boundaries import first_file
from speechmill_worker.audio.decode.container import open_part, ranked_tracks
from speechmill_worker.audio.decode.part import Part


def chosen_tracks(file: BinaryIO, wanted: str | None) -> list[int | None]:
    """None stands for the main one, which the decoder finds."""
    if not wanted:
        return [None]
    with open_part(first_file(Part.whole(file))) as container:
        tags = [stream.language for stream in container.streams.audio]
        groups = ranked_tracks(container)
    if wanted == ALL:
        return [group[0] + 1 for group in sorted(groups)] or [None]
    for group in groups:
        for place in group:
            if wanted in (str(place + 1), _code(tags[place])):
                return [group[0] + 1]
    there = ", ".join(f"{n + 1} ({tags[n] or 'no language'})" for g in sorted(groups) for n in g)
    raise JobError(
        ErrorCode.NO_SUCH_TRACK, f"it has no sound track {wanted}, but {there or 'none'}"
    )


def _code(tag: str | None) -> str | None:
    with suppress(ValueError):
        return language_code(tag)
    return None
