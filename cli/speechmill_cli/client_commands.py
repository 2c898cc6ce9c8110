"""The `jobs`, `batches` and `workers` commands, which talk to a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from speechmill_cli.exits import FAILED, exiting

if TYPE_CHECKING:
    from speechmill_cli.desk import Desk

jobs = typer.Typer(no_args_is_help=True, help="Submit, watch and manage a server's jobs.")
batches = typer.Typer(no_args_is_help=True, help="Create, watch and manage a server's batches.")

Id = Annotated[str, typer.Argument(metavar="ID")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", show_default="SPEECHMILL_SERVER_URL, or http://127.0.0.1:8000"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, an object on each line.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the end; exit with 1 on a failure.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9)]
Text = Annotated[str | None, typer.Option(show_default=False)]
Priority = Annotated[int, typer.Option(help="From -100 to 100; higher goes first.")]
Translate = Annotated[bool, typer.Option("--translate", help="Translate into English.")]
Patterns = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Repeatable.")]


@contextmanager
def _desk(server: str | None, as_json: bool = False) -> Iterator["Desk"]:
    with exiting(advice=""):
        from speechmill_cli.desk import Desk

        yield Desk(server, as_json)


def _options(translate: bool, **given: str | None) -> dict[str, Any]:
    task = {"task": "translate"} if translate else {}
    return {name: value for name, value in given.items() if value} | task


def workers(server: Server = None, as_json: Json = False) -> None:
    """List a server's live workers."""
    with _desk(server, as_json) as desk:
        desk.table(desk.client.workers())


@jobs.command("submit")
def submit_job(
    source: Annotated[str, typer.Argument(help="A file to upload, s3://bucket/key or a URL.")],
    model: Text = None,
    language: Text = None,
    prompt: Text = None,
    translate: Translate = False,
    priority: Priority = 0,
    webhook_url: Text = None,
    wait: Wait = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Make a job of one recording."""
    options = _options(translate, model=model, language=language, prompt=prompt)
    with _desk(server, as_json) as desk:
        send = desk.client.submit if "://" in source else desk.upload
        job = send(source, options, priority=priority, webhook_url=webhook_url)
        if not desk.show_job(job, wait):
            raise typer.Exit(FAILED)


@jobs.command("list")
def list_jobs(
    batch: Text = None,
    state: Text = None,
    limit: Limit = 50,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List jobs, newest first."""
    with _desk(server, as_json) as desk:
        desk.table(islice(desk.client.jobs(batch=batch, state=state and state.lower()), limit))


@jobs.command("show")
def show_job(job_id: Id, wait: Wait = False, server: Server = None, as_json: Json = False) -> None:
    """Show one job."""
    with _desk(server, as_json) as desk:
        if not desk.show_job(desk.client.job(job_id), wait):
            raise typer.Exit(FAILED)


@jobs.command("result")
def job_result(
    job_id: Id,
    format: Annotated[
        Literal["json", "txt", "srt", "vtt", "tsv"], typer.Option(case_sensitive=False)
    ] = "txt",
    server: Server = None,
) -> None:
    """Print a job's transcript."""
    with _desk(server) as desk:
        desk.write([desk.client.render(job_id, format)])


@jobs.command("cancel")
def cancel_job(job_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Stop a job."""
    with _desk(server, as_json) as desk:
        desk.show(desk.client.cancel(job_id))


@jobs.command("retry")
def retry_job(job_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Queue a failed or cancelled job again."""
    with _desk(server, as_json) as desk:
        desk.show(desk.client.retry(job_id))


@jobs.command("delete")
def delete_job(job_id: Id, server: Server = None) -> None:
    """Delete a job with its upload and its transcript."""
    with _desk(server) as desk:
        desk.client.delete(job_id)


@batches.command("create")
def create_batch(
    source: Annotated[
        str | None, typer.Argument(help="A folder on the server, or an S3 prefix.")
    ] = None,
    manifest: Annotated[str | None, typer.Option(help="A list of sources, in its place.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", help="Folder or prefix.")] = None,
    formats: Annotated[str, typer.Option(help="Any of json,txt,srt,vtt,tsv, or all.")] = "json,txt",
    include: Patterns = None,
    exclude: Patterns = None,
    model: Text = None,
    language: Text = None,
    prompt: Text = None,
    translate: Translate = False,
    priority: Priority = 0,
    webhook_url: Text = None,
    wait: Wait = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Make one batch of a whole archive."""
    with _desk(server, as_json) as desk:
        from speechmill_cli.flags import format_names

        batch = desk.client.submit_batch(
            desk.place(source),
            _options(translate, model=model, language=language, prompt=prompt),
            manifest=desk.place(manifest),
            output=desk.place(output),
            formats=format_names(formats),
            include=include or [],
            exclude=exclude or [],
            priority=priority,
            webhook_url=webhook_url,
        )
        if not desk.show_batch(batch, wait):
            raise typer.Exit(FAILED)


@batches.command("list")
def list_batches(
    state: Text = None, limit: Limit = 50, server: Server = None, as_json: Json = False
) -> None:
    """List batches, newest first."""
    with _desk(server, as_json) as desk:
        desk.table(islice(desk.client.batches(state=state and state.lower()), limit))


@batches.command("show")
def show_batch(
    batch_id: Id, wait: Wait = False, server: Server = None, as_json: Json = False
) -> None:
    """Show one batch."""
    with _desk(server, as_json) as desk:
        if not desk.show_batch(desk.client.batch(batch_id), wait):
            raise typer.Exit(FAILED)


@batches.command("pause")
def pause_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Give its workers back. Finished windows are kept."""
    with _desk(server, as_json) as desk:
        desk.show(desk.client.pause_batch(batch_id))


@batches.command("resume")
def resume_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Let a paused batch go on."""
    with _desk(server, as_json) as desk:
        desk.show(desk.client.resume_batch(batch_id))


@batches.command("cancel")
def cancel_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Cancel all of its jobs that are unfinished."""
    with _desk(server, as_json) as desk:
        desk.show(desk.client.cancel_batch(batch_id))


@batches.command("retry")
def retry_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Queue its failed jobs again, and all the rest if it was cut short."""
    with _desk(server, as_json) as desk:
        desk.show(desk.client.retry_batch(batch_id))


@batches.command("report")
def batch_report(
    batch_id: Id,
    format: Annotated[Literal["jsonl", "csv"], typer.Option(case_sensitive=False)] = "jsonl",
    server: Server = None,
) -> None:
    """Print a line for each of its files."""
    with _desk(server) as desk:
        from speechmill.report import render_report

        desk.write(render_report(desk.client.report(batch_id), as_csv=format == "csv"))
