"""`speechmill export`"""

from pathlib import Path
from typing import Annotated

import typer

from speechmill.formats.rows import ExportName
from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Local, Server


def export(
    batch: Annotated[
        str | None, typer.Option(metavar="ID", show_default="the whole archive")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", show_default="standard output")
    ] = None,
    format: Annotated[
        ExportName | None,
        typer.Option(case_sensitive=False, show_default="by the file's extension, or jsonl"),
    ] = None,
    is_local: Local = False,
    server: Server = None,
) -> None:
    """Write one table with a row for each segment. With no server running, of what is done here."""
    with exiting(advice=""):
        from speechmill_cli.actions import exporting

        exporting.export(batch, output, format, server, is_local)
