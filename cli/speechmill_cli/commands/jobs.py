"""`speechmill jobs`"""

from itertools import islice
from typing import Annotated, Any

import typer

from speechmill.formats.table import FormatName
from speechmill.schemas.requests import (
    JobOptions,
    SpeechJobOptions,
)
from speechmill_cli.commands.connection import console_at
from speechmill_cli.exits import FAILED
from speechmill_cli.flags.common import Id, Json, KindName, Limit, Priority, Server, Text, Wait
from speechmill_cli.flags.options import with_options

jobs = typer.Typer(no_args_is_help=True, help="Submit, watch and manage a server's jobs.")


@jobs.command("submit")
@with_options(JobOptions, SpeechJobOptions)
def submit_job(
    source: Annotated[str, typer.Argument(help="A file to upload, s3://bucket/key or a URL.")],
    kind: KindName = "transcribe",
    priority: Priority = 0,
    webhook_url: Text = None,
    wait: Wait = False,
    server: Server = None,
    as_json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Make a job of one recording, or of one text file."""
    with console_at(server, as_json) as console:
        send = console.client.submit if "://" in source else console.upload
        job = send(source, options, kind=kind, priority=priority, webhook_url=webhook_url)
        if not console.show_job(job, wait):
            raise typer.Exit(FAILED)


@jobs.command("list")
def list_jobs(
    batch: Text = None,
    state: Text = None,
    warning: Annotated[str | None, typer.Option(help="A warning's code, or any.")] = None,
    limit: Limit = 50,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List jobs, newest first."""
    with console_at(server, as_json) as console:
        state, warning = state and state.lower(), warning and warning.lower()
        console.table(islice(console.client.jobs(batch=batch, state=state, warning=warning), limit))


@jobs.command("show")
def show_job(job_id: Id, wait: Wait = False, server: Server = None, as_json: Json = False) -> None:
    """Show one job."""
    with console_at(server, as_json) as console:
        if not console.show_job(console.client.job(job_id), wait):
            raise typer.Exit(FAILED)


@jobs.command("result")
def job_result(
    job_id: Id,
    format: Annotated[
        FormatName | None,
        typer.Option(case_sensitive=False, show_default="txt, or a synthesis's audio"),
    ] = None,
    version: Annotated[int | None, typer.Option(min=1, show_default="the newest")] = None,
    server: Server = None,
) -> None:
    """Print a job's transcript, or its audio."""
    with console_at(server) as console:
        console.write_result(job_id, format, version)


@jobs.command("cancel")
def cancel_job(job_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Stop a job."""
    with console_at(server, as_json) as console:
        console.show(console.client.cancel(job_id))


@jobs.command("retry")
def retry_job(job_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Queue a failed or cancelled job again."""
    with console_at(server, as_json) as console:
        console.show(console.client.retry(job_id))


@jobs.command("delete")
def delete_job(job_id: Id, server: Server = None) -> None:
    """Delete a job with its upload and its result."""
    with console_at(server) as console:
        console.client.delete(job_id)
