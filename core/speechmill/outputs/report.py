"""A batch's report: a line for each file, and its summary."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any

from speechmill.formats.text import spreadsheet_text
from speechmill.schemas.responses import Batch, ReportLine
from speechmill.transcript.doubt import Ranks

_COLUMNS = ["source", "state", "error_code", "error_message", "warnings", "job_id", "metadata"]
_COLUMNS += ["doubt", "rank"]
_PIECE_CHARACTERS = 1 << 16
_PIECE_LINES = 500


def render_report(
    lines: Iterable[ReportLine], *, as_csv: bool, is_brief: bool = False
) -> Iterator[str]:
    """A brief report leaves out the job's id and the metadata."""
    out = io.StringIO()
    writer = csv.writer(out)
    left_out = {"job_id", "metadata"} if is_brief else set()
    is_kept = [name not in left_out for name in _COLUMNS]
    if as_csv:
        writer.writerow(compress(_COLUMNS, is_kept))
    for line in lines:
        if as_csv:
            writer.writerow(map(spreadsheet_text, compress(_cells(line), is_kept)))
        else:
            out.write(json.dumps(line.model_dump(mode="json", exclude=left_out)) + "\n")
        if out.tell() >= _PIECE_CHARACTERS:
            yield out.getvalue()
            out.truncate(out.seek(0))
    yield out.getvalue()


def render_summaries(batches: Iterable[Batch], *, as_csv: bool) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    for number, fields in enumerate(map(_summary, batches)):
        if not as_csv:
            out.write(json.dumps(fields) + "\n")
            continue
        reasons = fields.pop("skipped_because", {})
        fields |= {f"skipped_{reason}": count for reason, count in reasons.items()}
        if number == 0:
            writer.writerow(fields)
        writer.writerow(spreadsheet_text(v) if isinstance(v, str) else v for v in fields.values())
    return out.getvalue()


def render_whole(batch: Batch, lines: Iterator[ReportLine]) -> Iterator[str]:
    """One JSON object, in pieces."""
    yield json.dumps(_summary(batch)).removesuffix("}") + ', "files": ['
    separator = "\n"
    while some := list(islice(lines, _PIECE_LINES)):
        yield separator + ",\n".join(line.model_dump_json() for line in some)
        separator = ",\n"
    yield "\n]}\n"


def _summary(batch: Batch) -> dict[str, Any]:
    fields = batch.model_dump(mode="json")
    head = {"batch_id": batch.id, "source": batch.source or batch.manifest}
    names = ("state", "schedule_id", "due_at", "created_at", "finished_at")
    error = {"error": batch.error and batch.error.message}
    return head | {name: fields[name] for name in names} | error | dict(fields["summary"])


def _cells(line: ReportLine) -> list[str]:
    error = [line.error.code, line.error.message] if line.error else ["", ""]
    if not line.error:
        renamed = f"its outputs are {line.output}.*" if line.output else ""
        error[1] = line.notice.message if line.notice else renamed
    metadata = json.dumps(line.metadata, ensure_ascii=False) if line.metadata else ""
    doubt = "" if line.doubt is None else f"{line.doubt:.4f}"
    outcome = [line.source, line.state, *error, " ".join(line.warnings)]
    return [*outcome, line.job_id, metadata, doubt, str(line.rank or "")]


def ranked(lines: Sequence[ReportLine]) -> list[ReportLine]:
    ranks = Ranks(Counter(line.doubt for line in lines if line.doubt is not None))
    return [line.model_copy(update={"rank": ranks.of(line.doubt)}) for line in lines]
