"""Export from a server or from this machine's database, to a file or to standard output."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from speechmill import locations
from speechmill.client.client import Client
from speechmill.errors import JobError, UsageError
from speechmill.formats.rows import EXPORT_FORMATS, export_format
from speechmill.places.storage import Storage
from speechmill.store.exporting import exported_rows
from speechmill.store.reader import Reader
from speechmill.store.tables import new_id
from speechmill_cli.actions.archive import open_archive
from speechmill_cli.exits import RunError
from speechmill_cli.flags import values


def export(
    batch: str | None, output: Path | None, name: Any, url: str | None, is_local: bool
) -> None:
    name = name or (output.suffix[1:].lower() if output else "jsonl")
    if name not in EXPORT_FORMATS:
        raise UsageError(
            f"--output: give --format, or end it in one of {', '.join(EXPORT_FORMATS)}"
        )
    if name == "parquet" and not output and sys.stdout.isatty():
        raise UsageError("Parquet is not text: give --output")
    storage = Storage.of(settings := values.settings())
    with open_archive(settings, url, is_local) as archive:
        if isinstance(archive, Client):
            pieces = archive.export(batch, name)
        else:
            if batch and Reader(archive).batch(batch, ()).kind == "synthesize":
                raise UsageError("only transcripts are exported, and this batch speaks")
            pieces = export_format(name).render(exported_rows(archive, storage, batch))
        try:
            _write(storage, pieces, output, EXPORT_FORMATS[name].media_type)
        except JobError as error:
            raise RunError(error.message) from error


def _write(storage: Storage, pieces: Iterable[bytes], output: Path | None, media_type: str) -> None:
    if output:  # which appears only when it is whole
        storage.places.write_bytes(locations.parse(str(output)), new_id(), pieces, media_type)
    else:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
