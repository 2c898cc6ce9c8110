"""The file that --report writes."""

from collections.abc import Iterable
from pathlib import Path

from speechmill.errors import JobError
from speechmill.outputs.report import render_report
from speechmill.places.places import Places
from speechmill.schemas.responses import ReportLine
from speechmill.store.tables import new_id
from speechmill_cli.exits import RunError

REPORT_SUFFIXES = (".jsonl", ".ndjson", ".csv")


def write_report(places: Places, path: Path, lines: Iterable[ReportLine]) -> None:
    pieces = render_report(lines, as_csv=path.suffix.lower() == ".csv", is_brief=True)
    try:
        places.write(path.as_uri(), new_id(), pieces)
    except JobError as error:
        raise RunError(f"--report: {error.message}") from error
