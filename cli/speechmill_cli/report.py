"""The file that --report writes: a line for each listed file."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from speechmill import locations
from speechmill.render import spreadsheet_text
from speechmill.storage import atomic_writer
from speechmill.store.batches import Outcome
from speechmill.store.tables import new_id
from speechmill_cli.exits import RunError

REPORT_SUFFIXES = (".jsonl", ".ndjson", ".csv")


def write_report(path: Path, outcomes: Iterable[Outcome]) -> None:
    is_csv = path.suffix.lower() == ".csv"
    try:
        with atomic_writer(path, new_id()) as file:
            (_write_csv if is_csv else _write_json_lines)(file, outcomes)
    except OSError as error:
        raise RunError(f"cannot write the report {path}: {error.strerror}") from error


def _write_json_lines(file: TextIO, outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        error = {"code": outcome.error_code, "message": outcome.error_message}
        line = {
            "source": locations.display(outcome.source),
            "state": outcome.state,
            "error": error if outcome.error_code else None,
            "warnings": outcome.warnings,
        }
        file.write(json.dumps(line) + "\n")


def _write_csv(file: TextIO, outcomes: Iterable[Outcome]) -> None:
    writer = csv.writer(file)
    writer.writerow(["source", "state", "error_code", "error_message", "warnings"])
    for outcome in outcomes:
        cells = [
            locations.display(outcome.source),
            outcome.state,
            outcome.error_code or "",
            outcome.error_message or "",
            " ".join(outcome.warnings),
        ]
        writer.writerow(map(spreadsheet_text, cells))
