"""A table of spellings and respellings, as people type it or save it from a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from unicodedata import normalize

MAX_ENTRIES, MAX_CHARACTERS = 10_000, 200
_MAX_TABLE_CHARACTERS = 4 << 20
_SEPARATORS = ("\t", ";", "|", "=", ",", ":")
_AS_A_TAB = re.compile(r"=>|->|→| [-\u2013—] ")
_WRITTEN = re.compile(r"spellings?|words?|names?|terms?|written|text|graphemes?|from|original")
_SPOKEN = re.compile(
    r"re-?spellings?|pronunciations?|pronounced?( as)?|spoken( as)?|say( as)?|sounds like|reading"
    r"|alias|replacement|phonetic|to"
)
_PHONETIC = re.compile(r"[\u0250-\u0258\u025a-\u02af\u02c8\u02cc\u02d0]|^/.*/$")
_NOT_TEXT = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_EXAMPLE = "as in: Siobhan, shiv-awn"


def entries_of(given: object) -> dict[str, str]:
    """Of a mapping, or of a table's text. Sorted, so that the same entries are the same option."""
    if isinstance(given, str):
        if len(given) > _MAX_TABLE_CHARACTERS:
            raise ValueError(f"it is over {_MAX_TABLE_CHARACTERS >> 20} MiB")
        given = _of_json(given) if given.lstrip().startswith("{") else _rows(given)
    if not isinstance(given, Mapping | Iterator):
        raise ValueError("give an object of spellings and respellings, or the text of a table")
    entries: dict[str, str] = {}
    for pair in given.items() if isinstance(given, Mapping) else given:
        if not all(isinstance(cell, str) and cell.strip() for cell in pair):
            raise ValueError(f"{str(pair[0])[:40]!r} needs a spelling and a respelling, {_EXAMPLE}")
        word, said = (" ".join(normalize("NFC", cell).split()) for cell in pair)
        if max(len(word), len(said)) > MAX_CHARACTERS or _NOT_TEXT.search(word + said):
            raise ValueError(f"{word[:40]!r} is over {MAX_CHARACTERS} characters, or is not text")
        if _PHONETIC.search(said):
            raise ValueError(f"{word!r} has phonetic signs: respell it in letters, {_EXAMPLE}")
        if entries.setdefault(word, said) != said:
            raise ValueError(f"{word!r} is both {entries[word]!r} and {said!r}: keep one")
        if len(entries) > MAX_ENTRIES:
            raise ValueError(f"it has more than {MAX_ENTRIES:,} entries")
    return dict(sorted(entries.items()))


def _of_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it begins as JSON does, and is not: {error}") from None


def _rows(text: str) -> Iterator[tuple[str, str]]:
    lines = [(n, line.strip("\ufeff ")) for n, line in enumerate(text.splitlines(), 1)]
    lines = [(n, line) for n, line in lines if not re.match(r"[\s,;|:\"=-]*$|#|```|sep=.$", line)]
    for place, (_, line) in enumerate(lines[:20]):
        for separator in _SEPARATORS:
            names = [cell.lower() for cell in _cells(line, separator)]
            columns = [
                next((n for n, name in enumerate(names) if kind.fullmatch(name)), -1)
                for kind in (_WRITTEN, _SPOKEN)
            ]
            if -1 not in columns:  # what stands above a header is a title
                for number, row in lines[place + 1 :]:
                    cells = _cells(row, separator)
                    if len(cells) <= max(columns) or any(cells[len(names) :]):
                        yield _pair(number, row)
                    else:
                        yield cells[columns[0]], cells[columns[1]]
                return
    yield from (_pair(number, line) for number, line in lines)


def _pair(number: int, line: str) -> tuple[str, str]:
    splits = [_cells(_AS_A_TAB.sub("\t", line), separator) for separator in _SEPARATORS]
    for cells in (*splits, re.split(" {2,}", line)):
        if len(filled := list(filter(None, cells))) == 2:
            return filled[0], filled[1]
    raise ValueError(
        f"line {number}, {line[:40]!r}, needs one spelling and one respelling, {_EXAMPLE}"
    )


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip().strip("“”") for cell in cells]
