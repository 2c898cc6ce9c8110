"""`speechmill batches`"""

from itertools import islice
from typing import Annotated, Any, Literal

import typer

from speechmill.schemas.requests import (
    BatchOptions,
    SpeechBatchOptions,
)
from speechmill_cli.commands.connection import console_at
from speechmill_cli.exits import FAILED
from speechmill_cli.flags.common import (
    Formats,
    Id,
    Json,
    KindName,
    Limit,
    Manifest,
    Output,
    Patterns,
    Priority,
    Server,
    Text,
    Wait,
)
from speechmill_cli.flags.options import with_options

batches = typer.Typer(no_args_is_help=True, help="Create, watch and manage a server's batches.")


@batches.command("create")
@with_options(BatchOptions, SpeechBatchOptions)
def create_batch(
    source: Annotated[
        str | None, typer.Argument(help="A folder on the server, or an S3 prefix.")
    ] = None,
    manifest: Manifest = None,
    output: Output = None,
    formats: Formats = None,
    include: Patterns = None,
    exclude: Patterns = None,
    kind: KindName = "transcribe",
    priority: Priority = 0,
    webhook_url: Text = None,
    wait: Wait = False,
    server: Server = None,
    as_json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Make one batch of a whole archive."""
    with console_at(server, as_json) as console:
        from speechmill_cli.flags.values import format_names

        batch = console.client.submit_batch(
            console.place(source),
            options,
            manifest=console.place(manifest),
            output=console.place(output),
            kind=kind,
            formats=format_names(formats, kind),
            include=include or [],
            exclude=exclude or [],
            priority=priority,
            webhook_url=webhook_url,
        )
        if not console.show_batch(batch, wait):
            raise typer.Exit(FAILED)


@batches.command("list")
def list_batches(
    state: Text = None, limit: Limit = 50, server: Server = None, as_json: Json = False
) -> None:
    """List batches, newest first."""
    with console_at(server, as_json) as console:
        console.table(islice(console.client.batches(state=state and state.lower()), limit))


@batches.command("show")
def show_batch(
    batch_id: Id, wait: Wait = False, server: Server = None, as_json: Json = False
) -> None:
    """Show one batch."""
    with console_at(server, as_json) as console:
        if not console.show_batch(console.client.batch(batch_id), wait):
            raise typer.Exit(FAILED)


@batches.command("pause")
def pause_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Give its workers back. Finished windows are kept."""
    with console_at(server, as_json) as console:
        console.show(console.client.pause_batch(batch_id))


@batches.command("resume")
def resume_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Let a paused batch go on."""
    with console_at(server, as_json) as console:
        console.show(console.client.resume_batch(batch_id))


@batches.command("cancel")
def cancel_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Cancel all of its jobs that are unfinished."""
    with console_at(server, as_json) as console:
        console.show(console.client.cancel_batch(batch_id))


@batches.command("retry")
def retry_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Queue its failed jobs again, and all the rest if it was cut short."""
    with console_at(server, as_json) as console:
        console.show(console.client.retry_batch(batch_id))


@batches.command("report")
def batch_report(
    batch_id: Id,
    format: Annotated[
        Literal["jsonl", "csv", "json"], typer.Option(case_sensitive=False)
    ] = "jsonl",
    server: Server = None,
) -> None:
    """Print a line for each of its files. As json, its summary comes first."""
    with console_at(server) as console:
        from speechmill.outputs.report import render_report, render_whole

        lines = console.client.report(batch_id)
        if format == "json":
            console.write(render_whole(console.client.batch(batch_id), lines))
        else:
            console.write(render_report(lines, as_csv=format == "csv"))


@batches.command("summary")
def batch_summary(
    batch_id: Id,
    format: Annotated[Literal["json", "csv"], typer.Option(case_sensitive=False)] = "json",
    server: Server = None,
) -> None:
    """Print how many files were new, skipped, failed and doubtful, the hours and the speed."""
    with console_at(server) as console:
        from speechmill.outputs.report import render_summaries

        console.write([render_summaries([console.client.batch(batch_id)], as_csv=format == "csv")])
