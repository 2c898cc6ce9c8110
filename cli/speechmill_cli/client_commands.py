"""The `jobs`, `batches` and `workers` commands, which talk to a server."""

from itertools import islice
from typing import Annotated, Literal

import typer

from speechmill_cli.client_flags import (
    DoubtOver,
    Formats,
    Id,
    Json,
    KindName,
    Limit,
    Overwrite,
    Patterns,
    Priority,
    Redo,
    Server,
    Speed,
    Split,
    Text,
    Translate,
    Verify,
    VoiceName,
    Wait,
    Words,
    desk_at,
    job_options,
    voice_place,
)
from speechmill_cli.exits import FAILED

jobs = typer.Typer(no_args_is_help=True, help="Submit, watch and manage a server's jobs.")
batches = typer.Typer(no_args_is_help=True, help="Create, watch and manage a server's batches.")


def workers(server: Server = None, as_json: Json = False) -> None:
    """List a server's live workers."""
    with desk_at(server, as_json) as desk:
        desk.table(desk.client.workers())


@jobs.command("submit")
def submit_job(
    source: Annotated[str, typer.Argument(help="A file to upload, s3://bucket/key or a URL.")],
    redo: Redo = False,
    model: Text = None,
    language: Text = None,
    prompt: Text = None,
    instruction: Text = None,
    translate: Translate = False,
    words: Words = False,
    split_channels: Split = False,
    kind: KindName = "transcribe",
    voice: VoiceName = None,
    speed: Speed = None,
    seed: Annotated[int | None, typer.Option(show_default=False)] = None,
    verify: Verify = False,
    priority: Priority = 0,
    webhook_url: Text = None,
    wait: Wait = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Make a job of one recording, or of one text file."""
    options = job_options(
        translate,
        model=model,
        language=language,
        prompt=prompt,
        instruction=instruction,
        words=words,
        split_channels=split_channels,
        voice=voice_place(voice),
        speed=speed,
        seed=seed,
        verify=verify,
        redo=redo,
    )
    with desk_at(server, as_json) as desk:
        send = desk.client.submit if "://" in source else desk.upload
        job = send(source, options, kind=kind, priority=priority, webhook_url=webhook_url)
        if not desk.show_job(job, wait):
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
    with desk_at(server, as_json) as desk:
        state, warning = state and state.lower(), warning and warning.lower()
        desk.table(islice(desk.client.jobs(batch=batch, state=state, warning=warning), limit))


@jobs.command("show")
def show_job(job_id: Id, wait: Wait = False, server: Server = None, as_json: Json = False) -> None:
    """Show one job."""
    with desk_at(server, as_json) as desk:
        if not desk.show_job(desk.client.job(job_id), wait):
            raise typer.Exit(FAILED)


@jobs.command("result")
def job_result(
    job_id: Id,
    format: Annotated[
        Literal["json", "txt", "srt", "vtt", "tsv", "wav", "flac", "mp3", "opus", "aac", "pcm"]
        | None,
        typer.Option(case_sensitive=False, show_default="txt, or a synthesis's audio"),
    ] = None,
    server: Server = None,
) -> None:
    """Print a job's transcript, or its audio."""
    with desk_at(server) as desk:
        desk.write_result(job_id, format)


@jobs.command("cancel")
def cancel_job(job_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Stop a job."""
    with desk_at(server, as_json) as desk:
        desk.show(desk.client.cancel(job_id))


@jobs.command("retry")
def retry_job(job_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Queue a failed or cancelled job again."""
    with desk_at(server, as_json) as desk:
        desk.show(desk.client.retry(job_id))


@jobs.command("delete")
def delete_job(job_id: Id, server: Server = None) -> None:
    """Delete a job with its upload and its result."""
    with desk_at(server) as desk:
        desk.client.delete(job_id)


@batches.command("create")
def create_batch(
    source: Annotated[
        str | None, typer.Argument(help="A folder on the server, or an S3 prefix.")
    ] = None,
    manifest: Annotated[str | None, typer.Option(help="A list of sources, in its place.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", help="Folder or prefix.")] = None,
    formats: Formats = None,
    include: Patterns = None,
    exclude: Patterns = None,
    overwrite: Overwrite = False,
    redo: Redo = False,
    doubt_over: DoubtOver = None,
    model: Text = None,
    language: Text = None,
    prompt: Text = None,
    instruction: Text = None,
    translate: Translate = False,
    words: Words = False,
    split_channels: Split = False,
    kind: KindName = "transcribe",
    voice: VoiceName = None,
    speed: Speed = None,
    seed: Annotated[int | None, typer.Option(show_default=False)] = None,
    verify: Verify = False,
    priority: Priority = 0,
    webhook_url: Text = None,
    wait: Wait = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Make one batch of a whole archive."""
    with desk_at(server, as_json) as desk:
        from speechmill_cli.flags import format_names

        batch = desk.client.submit_batch(
            desk.place(source),
            job_options(
                translate,
                model=model,
                language=language,
                prompt=prompt,
                instruction=instruction,
                words=words,
                split_channels=split_channels,
                voice=voice_place(voice),
                speed=speed,
                seed=seed,
                verify=verify,
                overwrite=overwrite,
                redo=redo,
                doubt_over=doubt_over,
            ),
            manifest=desk.place(manifest),
            output=desk.place(output),
            kind=kind,
            formats=format_names(formats, kind),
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
    with desk_at(server, as_json) as desk:
        desk.table(islice(desk.client.batches(state=state and state.lower()), limit))


@batches.command("show")
def show_batch(
    batch_id: Id, wait: Wait = False, server: Server = None, as_json: Json = False
) -> None:
    """Show one batch."""
    with desk_at(server, as_json) as desk:
        if not desk.show_batch(desk.client.batch(batch_id), wait):
            raise typer.Exit(FAILED)


@batches.command("pause")
def pause_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Give its workers back. Finished windows are kept."""
    with desk_at(server, as_json) as desk:
        desk.show(desk.client.pause_batch(batch_id))


@batches.command("resume")
def resume_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Let a paused batch go on."""
    with desk_at(server, as_json) as desk:
        desk.show(desk.client.resume_batch(batch_id))


@batches.command("cancel")
def cancel_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Cancel all of its jobs that are unfinished."""
    with desk_at(server, as_json) as desk:
        desk.show(desk.client.cancel_batch(batch_id))


@batches.command("retry")
def retry_batch(batch_id: Id, server: Server = None, as_json: Json = False) -> None:
    """Queue its failed jobs again, and all the rest if it was cut short."""
    with desk_at(server, as_json) as desk:
        desk.show(desk.client.retry_batch(batch_id))


@batches.command("report")
def batch_report(
    batch_id: Id,
    format: Annotated[
        Literal["jsonl", "csv", "json"], typer.Option(case_sensitive=False)
    ] = "jsonl",
    server: Server = None,
) -> None:
    """Print a line for each of its files. As json, its summary comes first."""
    with desk_at(server) as desk:
        from speechmill.report import render_report, render_whole

        lines = desk.client.report(batch_id)
        if format == "json":
            desk.write(render_whole(desk.client.batch(batch_id), lines))
        else:
            desk.write(render_report(lines, as_csv=format == "csv"))


@batches.command("summary")
def batch_summary(
    batch_id: Id,
    format: Annotated[Literal["json", "csv"], typer.Option(case_sensitive=False)] = "json",
    server: Server = None,
) -> None:
    """Print how many files were new, skipped, failed and doubtful, the hours and the speed."""
    with desk_at(server) as desk:
        from speechmill.report import render_summaries

        desk.write([render_summaries([desk.client.batch(batch_id)], as_csv=format == "csv")])
