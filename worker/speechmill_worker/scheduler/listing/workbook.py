"""Turn a workbook's list into CSV, in a process of its own.

The library holds every cell up to the last one that is filled, so one stray cell far out would
take all of a server's memory.
"""

import csv
import resource
import subprocess
import sys
from contextlib import suppress
from io import TextIOWrapper
from itertools import islice
from typing import IO, Any, BinaryIO, cast

from speechmill.places.base import Tick
from speechmill.transcript.options import Kind
from speechmill_worker.scheduler.listing.columns import Columns
from speechmill_worker.scheduler.listing.names import says_media

MARKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # with which .xlsx and .ods begin, and .xls
_MAX_GIGABYTES, _MAX_SECONDS = 4, 300
_TOP_ROWS = 60
_REFUSED = 3


def write_csv(file: BinaryIO, text: IO[str], kind: Kind, tick: Tick) -> None:
    """Raises ValueError, whose text follows the name of what was read."""
    command = [sys.executable, "-P", "-m", __name__, kind]
    with subprocess.Popen(command, stdin=file, stdout=text, stderr=subprocess.PIPE) as process:
        try:
            while (said := _ended(process)) is None:
                tick()
        finally:
            process.kill()
    if process.returncode == _REFUSED:
        raise ValueError(said.decode(errors="replace"))
    if process.returncode:
        limits = f"{_MAX_GIGABYTES} GB or {_MAX_SECONDS} s"
        raise ValueError(f"needs more than {limits} to be read as a workbook: save it as CSV UTF-8")


def _ended(process: subprocess.Popen[bytes]) -> bytes | None:
    with suppress(subprocess.TimeoutExpired):
        return process.communicate(timeout=0.5)[1]
    return None


def _list_in(file: BinaryIO, kind: Kind) -> Any:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def is_list(sheet: Any) -> bool:
        cells = (str(cell).strip() for row in islice(sheet.iter_rows(), _TOP_ROWS) for cell in row)
        return any(says_media(c) or columns.role(c) in ("source", "text") for c in cells)

    book, columns = CalamineWorkbook.from_filelike(file), Columns(kind)
    shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    filled = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    if len(lists := list(filter(is_list, filled)) or filled) > 1:
        both = " and ".join(f'"{sheet.name}"' for sheet in lists[:5])
        raise ValueError(
            f"has several sheets that may be the list, {both}: keep one, or hide the others"
        )
    return lists[0].to_python(skip_empty_area=False) if lists else []


def _as_typed(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _main(kind: Kind) -> int:
    from python_calamine import CalamineError

    for limit, most in (
        (resource.RLIMIT_AS, _MAX_GIGABYTES << 30),
        (resource.RLIMIT_CPU, _MAX_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    try:
        sys.stdin.buffer.seek(0)
        rows = _list_in(sys.stdin.buffer, kind)
    except (CalamineError, ValueError) as error:
        said = (
            f"cannot be read as a workbook: {error}" if isinstance(error, CalamineError) else error
        )
        sys.stderr.buffer.write(str(said).encode())
        return _REFUSED
    with TextIOWrapper(sys.stdout.buffer, "utf-8", newline="") as out:
        csv.writer(out).writerows(map(_as_typed, row) for row in rows)
    return 0


if __name__ == "__main__":
    sys.exit(_main(cast(Kind, sys.argv[1])))
