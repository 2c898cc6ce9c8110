"""Many transcripts as one table, with a row for each segment. It is made in pieces."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any, Literal

from speechmill.errors import UsageError
from speechmill.formats.text import spreadsheet_text
from speechmill.transcript.document import Transcript

_COLUMNS = {
    "job_id": "string",
    "batch_id": "string",
    "source": "string",
    "version": "int32",
    "index": "int32",
    "start": "float64",
    "end": "float64",
    "speaker": "string",
    "speaker_name": "string",
    "channel": "int32",
    "track": "int32",
    "language": "string",
    "confidence": "float64",
    "text": "string",
    "metadata": "string",
    "error": "string",
}
_PIECE_ROWS, _GROUP_ROWS = 500, 20_000

Row = dict[str, Any]
ExportName = Literal["jsonl", "csv", "parquet"]


def rows_of(job: Mapping[str, Any], transcript: Transcript | None) -> Iterator[Row]:
    """A file without text has one row too, which says why."""
    shared = dict.fromkeys(_COLUMNS) | dict(job)
    if transcript is None:
        yield shared | {"error": "result_gone"}
        return
    shared["version"], names = transcript.version, transcript.names
    if not any(segment.text for segment in transcript.segments):
        yield shared | {"error": "no_speech"}
    for index, segment in enumerate(transcript.segments):
        if segment.text:
            own = segment.model_dump(include=set(_COLUMNS))
            yield shared | own | {"index": index, "speaker_name": names.get(segment.speaker or "")}


def _as_jsonl(rows: Iterator[Row]) -> Iterator[bytes]:
    while some := list(islice(rows, _PIECE_ROWS)):
        yield "".join(json.dumps(row) + "\n" for row in some).encode()


def _as_csv(rows: Iterator[Row]) -> Iterator[bytes]:
    def lines(some: Iterable[Iterable[Any]]) -> bytes:
        cells = ([spreadsheet_text(v) if isinstance(v, str) else v for v in row] for row in some)
        csv.writer(out := io.StringIO()).writerows(cells)
        return out.getvalue().encode(errors="backslashreplace")

    yield lines([_COLUMNS])
    while some := list(islice(rows, _PIECE_ROWS)):
        yield lines(_flat(row).values() for row in some)


def _as_parquet(rows: Iterator[Row]) -> Iterator[bytes]:
    import pyarrow
    from pyarrow import parquet

    schema, out = pyarrow.schema(_COLUMNS), io.BytesIO()

    def written() -> bytes:
        data = out.getvalue()
        out.truncate(out.seek(0))
        return data

    with parquet.ParquetWriter(out, schema, compression="zstd") as writer:
        while some := list(map(_flat, islice(rows, _GROUP_ROWS))):
            writer.write_table(pyarrow.Table.from_pylist(some, schema))
            yield written()
    yield written()


def _flat(row: Row) -> Row:
    metadata = json.dumps(row["metadata"], ensure_ascii=False) if row["metadata"] else None
    return row | {"metadata": metadata}


@dataclass(frozen=True)
class ExportFormat:
    media_type: str
    render: Callable[[Iterator[Row]], Iterator[bytes]]


EXPORT_FORMATS = {
    "jsonl": ExportFormat("application/x-ndjson", _as_jsonl),
    "csv": ExportFormat("text/csv; charset=utf-8", _as_csv),
    "parquet": ExportFormat("application/vnd.apache.parquet", _as_parquet),
}


def export_format(name: str) -> ExportFormat:
    if name == "parquet" and not find_spec("pyarrow"):
        raise UsageError("Parquet needs an extra: run pip install '.[parquet]' in the checkout")
    return EXPORT_FORMATS[name]
