"""Read a manifest: CSV as spreadsheets save it, JSON Lines, or one source a line."""

import csv
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, takewhile
from typing import IO, Any, BinaryIO

import webencodings

from speechmill.errors import ErrorCode, JobError
from speechmill.locations import has_scheme
from speechmill.places.base import CHUNK_BYTES, Tick
from speechmill_worker.listing.names import says_media

_MAX_LINE_CHARACTERS = 100_000
_MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_REMARK = re.compile(r"#(\s|$|EXT)|sep=.$|```")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SOURCE_NAMES = (
    "source path file filepath filename url uri audio audiofile audiopath audiofilepath audiourl"
)
_ROLES = dict.fromkeys(_SOURCE_NAMES.split(), "source") | {
    "language": "language",
    "lang": "language",
    "languagecode": "language",
    "prompt": "prompt",
    "initialprompt": "prompt",
    "metadata": "metadata",
    "options": "options",
}


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    source: str
    options: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None


def read_manifest(file: BinaryIO, name: str, max_rows: int, tick: Tick) -> Iterator[Row]:
    """A fault of the whole file is raised before the first row, so that no job is made from it."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
        _decode(file, text, tick)
        is_table = name.lower().endswith((".csv", ".tsv"))
        num_rows = 0
        for num_rows, _ in enumerate(_rows(text, is_table), 1):
            tick()
            if num_rows > max_rows:
                raise _invalid(f"has more than {max_rows:,} rows (SPEECHMILL_MAX_MANIFEST_ROWS)")
        if not num_rows:
            raise _invalid("lists no source")
        yield from _rows(text, is_table)


def _decode(file: BinaryIO, text: IO[str], tick: Tick) -> None:
    advice = "save it as CSV UTF-8"
    try:
        pieces, _ = webencodings.iter_decode(
            iter(partial(file.read, CHUNK_BYTES), b""), "utf-8", errors="strict"
        )
        for piece in pieces:
            if "\0" in piece:
                raise _invalid(f"is not a text file: {advice}")
            text.write(piece)
            tick()
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 10]
        raise _invalid(f"is not UTF-8 or UTF-16 text, near {near!r}: {advice}") from error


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


def _rows(text: IO[str], is_table: bool) -> Iterator[Row]:
    top = list(islice(_filled_lines(text), _MAX_TITLE_LINES))
    if top and re.match(r'\[\s*($|[{"])', top[0][1]):
        raise _invalid("is a JSON array: write one object on each line, as JSON Lines")
    is_json = any(re.match(r'\{\s*"', line) for _, line in top[: 1 if is_table else None])
    if is_json or (top and top[0][1] == "{"):
        filled = (
            pair for pair in _filled_lines(text) if not pair[1].startswith(("#", "//", "```"))
        )
        return (_json_row(*pair) for pair in filled)
    # A title may hold a column's name too, so the line that names the most is the header.
    headers = [
        (len(roles), -number, len(cells), separator, cells)
        for number, line in takewhile(lambda pair: not _holds_source(pair[1]), top)
        for separator in _SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        if "source" in (roles := {_ROLES.get(_plain(cell)) for cell in cells} - {None})
    ]
    if not headers:
        return _listed_rows(text, 0, is_table)
    _, negated, width, separator, cells = max(headers)
    if width == 1:  # in a plain list, `audio` or `file` below the first line is just a name
        is_header = is_table or -negated == top[0][0] or _plain(cells[0]) == "source"
        return _listed_rows(text, -negated if is_header else 0, is_table=False)
    return _table_rows(text, -negated, separator)


def _holds_source(line: str) -> bool:
    """No header stands at or below such a line, whatever words are in its cells."""
    cells = (cell.strip(' "') for cell in re.split(f"[{_SEPARATORS}]", line))
    return any(says_media(cell) or has_scheme(cell) for cell in cells)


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


def _table_rows(text: IO[str], header_line: int, separator: str) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        return islice(_lines(text), header_line - 1, None)

    # Many programs write tab-separated files with no quoting, so a quote there is just text.
    is_plain = separator == "\t" and len({x.count("\t") for x in lines() if x.strip()}) == 1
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
            roles = _roles(header)
        except ValueError as error:
            raise _invalid(str(error)) from error
        number += 1
        for raw in reader:
            cells = list(map(clean, raw))
            if any(cells[len(header) :]):
                fault = f"it has more cells than the header; put text with {separator!r} in quotes"
                yield Row(number, cells[roles.index("source")], fault=fault)
            elif any(cells) and cells not in (header, ["```"]):
                yield _row(number, header, roles, cells)
            number = header_line + reader.line_num
    except csv.Error as error:
        raise _invalid(f"has a stray or unclosed quote in line {number}: {error}") from error


def _json_row(number: int, line: str) -> Row:
    try:
        value = json.loads(line.removesuffix(","), parse_constant=lambda _nan: None)
        if not isinstance(value, dict):
            raise ValueError("it is not a JSON object")
        return _row(number, list(value), _roles(list(value)), list(value.values()))
    except json.JSONDecodeError as error:
        return Row(number, "", fault=f"it is not JSON: {error.msg} at character {error.pos + 1}")
    except (ValueError, RecursionError) as error:
        return Row(number, "", fault=str(error))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _roles(names: list[str]) -> list[str | None]:
    """A column that has a role's own name wins over one with another name for it."""
    plain = list(map(_plain, names))
    roles = [
        _ROLES.get(n) if _ROLES.get(n) == n or _ROLES.get(n) not in plain else None for n in plain
    ]
    for role in filter(None, roles):
        if roles.count(role) > 1:
            both = " and ".join(repr(n) for n, r in zip(names, roles, strict=True) if r == role)
            raise ValueError(f"has the columns {both}: call one of them, alone, {role}")
    return roles


def _row(number: int, names: list[str], roles: list[str | None], values: list[Any]) -> Row:
    source, options = "", {}
    metadata: dict[str, Any] = {}
    for place, (name, role, value) in enumerate(zip(names, roles, values, strict=False), 1):
        if value in ("", None):
            continue
        if role == "source":
            source = value.strip() if isinstance(value, str) else ""
        elif role in ("language", "prompt"):
            options[role] = value
        elif role == "options" and (given := _as_object(value)) is not None:
            options |= given
        elif role == "metadata" and (given := _as_object(value)) is not None:
            metadata |= given
        else:
            is_unique = name and names.count(name) == 1
            metadata[name if is_unique else f"{name or 'column'} {place}"] = value
    return Row(number, source, options, metadata, None if source else "it names no source")


def _as_object(value: Any) -> dict[str, Any] | None:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _invalid(what: str) -> JobError:
    return JobError(ErrorCode.INVALID_MANIFEST, f"the manifest {what}")
