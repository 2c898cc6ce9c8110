"""A batch's report: a line for each listed file, as JSON Lines or CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from speechmill.render import spreadsheet_text
from speechmill.schemas import ReportLine

_COLUMNS = ["source", "state", "error_code", "error_message", "warnings", "job_id", "metadata"]
_PIECE_CHARACTERS = 1 << 16


def render_report(
    lines: Iterable[ReportLine], *, as_csv: bool, is_brief: bool = False
) -> Iterator[str]:
    """A brief report leaves out the job's id and the metadata."""
    out = io.StringIO()
    writer = csv.writer(out)
    width, left_out = (-2, set(_COLUMNS[-2:])) if is_brief else (None, set())
    if as_csv:
        writer.writerow(_COLUMNS[:width])
    for line in lines:
        if as_csv:
            writer.writerow(map(spreadsheet_text, _cells(line)[:width]))
        else:
            out.write(json.dumps(line.model_dump(mode="json", exclude=left_out)) + "\n")
        if out.tell() >= _PIECE_CHARACTERS:
            yield out.getvalue()
            out.truncate(out.seek(0))
    yield out.getvalue()


def _cells(line: ReportLine) -> list[str]:
    error = [line.error.code, line.error.message] if line.error else ["", ""]
    metadata = json.dumps(line.metadata, ensure_ascii=False) if line.metadata else ""
    return [line.source, line.state, *error, " ".join(line.warnings), line.job_id, metadata]
