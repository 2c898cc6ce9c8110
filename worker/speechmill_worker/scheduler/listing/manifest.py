"""Read a manifest: a workbook, CSV as spreadsheets save it, JSON Lines, or one source a line."""

import csv
import json
import re
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from typing import IO, BinaryIO

import webencodings

from speechmill.decoding import undecodable
from speechmill.errors import ErrorCode, JobError
from speechmill.locations import has_scheme
from speechmill.places.base import CHUNK_BYTES, Tick
from speechmill.transcript.options import Kind
from speechmill_worker.scheduler.listing import workbook
from speechmill_worker.scheduler.listing.columns import Columns, Row, plain
from speechmill_worker.scheduler.listing.names import says_media, says_text

_MAX_LINE_CHARACTERS = 100_000
_MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_REMARK = re.compile(r"#(\s|$|EXT)|sep=.$|```")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_manifest(
    file: BinaryIO,
    name: str,
    max_rows: int,
    tick: Tick,
    kind: Kind = "transcribe",
    encoding: str | None = None,
) -> Iterator[Row]:
    """A fault of the whole file is raised before the first row, so that no job is made from it."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
        is_workbook, _ = file.read(4) in workbook.MARKS, file.seek(0)
        try:
            if is_workbook:
                workbook.write_csv(file, text, kind, tick)
            else:
                _decode(file, text, tick, encoding)
        except ValueError as error:
            raise _invalid(str(error)) from error
        is_table = is_workbook or name.lower().endswith((".csv", ".tsv"))
        num_rows, columns = 0, Columns(kind)
        for num_rows, _ in enumerate(_rows(text, is_table, columns), 1):
            tick()
            if num_rows > max_rows:
                raise _invalid(f"has more than {max_rows:,} rows (SPEECHMILL_MAX_MANIFEST_ROWS)")
        if not num_rows:
            raise _invalid(f"lists no {columns.needed}")
        yield from _rows(text, is_table, columns)


def _decode(file: BinaryIO, text: IO[str], tick: Tick, encoding: str | None) -> None:
    try:
        chunks = iter(partial(file.read, CHUNK_BYTES), b"")
        for piece in webencodings.iter_decode(chunks, encoding or "utf-8", errors="strict")[0]:
            if "\0" in piece:
                raise ValueError("is not a text file or a workbook: save it as CSV UTF-8")
            text.write(piece)
            tick()
    except UnicodeDecodeError as error:
        raise ValueError(undecodable(error, encoding)) from error


def _lines(text: IO[str]) -> Iterator[str]:
    text.seek(0)
    for number, line in enumerate(iter(partial(text.readline, _MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > _MAX_LINE_CHARACTERS:
            raise _invalid(f"has more than {_MAX_LINE_CHARACTERS:,} characters in line {number}")
        yield line


def _filled_lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(_lines(text), 1):
        if line.strip().strip(_SEPARATORS + '" '):
            yield number, line.strip()


def _rows(text: IO[str], is_table: bool, columns: Columns) -> Iterator[Row]:
    top = list(islice(_filled_lines(text), _MAX_TITLE_LINES))
    if top and re.match(r'\[\s*($|[{"])', top[0][1]):
        raise _invalid("is a JSON array: write one object on each line, as JSON Lines")
    is_json = any(re.match(r'\{\s*"', line) for _, line in top[: 1 if is_table else None])
    if is_json or (top and top[0][1] == "{"):
        filled = (
            pair for pair in _filled_lines(text) if not pair[1].startswith(("#", "//", "```"))
        )
        return (_json_row(*pair, columns) for pair in filled)
    # A title may hold a column's name too, so the line that names the most is the header.
    headers = [
        (len(roles), -number, len(cells), separator, cells)
        for number, line in takewhile(lambda pair: not _holds_source(pair[1]), top)
        for separator in _SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        if {"source", "text"} & (roles := set(map(columns.role, cells)) - {None})
    ]
    if not headers and columns.is_speech and not all(_names_text(line) for _, line in top):
        raise _invalid("needs a header with a column text, or source for a list of text files")
    if not headers:
        return _listed_rows(text, 0, is_table)
    _, negated, width, separator, cells = max(headers)
    if width == 1 and columns.role(cells[0]) == "text":  # in which a comma is only a comma
        return _table_rows(text, -negated, _NO_SEPARATOR, columns)
    if width == 1:  # in a plain list, `audio` or `file` below the first line is just a name
        is_header = is_table or -negated == top[0][0] or plain(cells[0]) == "source"
        return _listed_rows(text, -negated if is_header else 0, is_table=False)
    return _table_rows(text, -negated, separator, columns)


def _holds_source(line: str) -> bool:
    """No header stands at or below such a line, whatever words are in its cells."""
    cells = (cell.strip(' "') for cell in re.split(f"[{_SEPARATORS}]", line))
    return any(says_media(cell) or has_scheme(cell) for cell in cells)


def _names_text(line: str) -> bool:
    return bool(_REMARK.match(line)) or says_text(_unquoted(line.rstrip(_SEPARATORS)))


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell := cell.strip())
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _listed_rows(text: IO[str], header_line: int, is_table: bool) -> Iterator[Row]:
    for number, line in _filled_lines(text):
        if number <= header_line or _REMARK.match(line):
            continue
        source = line.rstrip(_SEPARATORS)
        if source.startswith('"') and _QUOTED.fullmatch(source):
            source = _unquoted(source)
        elif "\t" in source or (is_table and ("," in source or ";" in source)):
            raise _invalid(f"has several columns in line {number}, and no header that says source")
        yield Row(number, source)


def _table_rows(text: IO[str], header_line: int, separator: str, columns: Columns) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        return islice(_lines(text), header_line - 1, None)

    # Many programs write tab-separated files with no quoting, so a quote there is just text.
    is_plain = separator == "\t" and len({x.count("\t") for x in lines() if x.strip()}) == 1
    is_plain |= separator == _NO_SEPARATOR and not _is_csv(lines())  # typed dialogue
    reader = csv.reader(
        lines(),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    clean = _unquoted if is_plain else str.strip
    number = header_line
    try:
        header = list(map(clean, next(reader)))
        try:
            roles = columns.roles(header)
        except ValueError as error:
            raise _invalid(str(error)) from error
        number += 1
        for raw in reader:
            cells = list(map(clean, raw))
            if any(cells[len(header) :]):
                fault = f"it has more cells than the header; put text with {separator!r} in quotes"
                yield Row(
                    number, cells[roles.index("source")] if "source" in roles else "", fault=fault
                )
            elif any(cells) and cells != ["```"] and (cells != header or len(header) == 1):
                yield columns.row(number, header, roles, cells)
            number = header_line + reader.line_num
    except csv.Error as error:
        raise _invalid(f"has a stray or unclosed quote in line {number}: {error}") from error


def _is_csv(lines: Iterator[str]) -> bool:
    try:
        deque(csv.reader(lines, delimiter=_NO_SEPARATOR, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def _json_row(number: int, line: str, columns: Columns) -> Row:
    try:
        value = json.loads(line.removesuffix(","), parse_constant=lambda _nan: None)
        if not isinstance(value, dict):
            raise ValueError("it is not a JSON object")
        return columns.row(number, list(value), columns.roles(list(value)), list(value.values()))
    except json.JSONDecodeError as error:
        return Row(number, "", fault=f"it is not JSON: {error.msg} at character {error.pos + 1}")
    except (ValueError, RecursionError) as error:
        return Row(number, "", fault=str(error))


def _invalid(what: str) -> JobError:
    return JobError(ErrorCode.INVALID_MANIFEST, f"the manifest {what}")
