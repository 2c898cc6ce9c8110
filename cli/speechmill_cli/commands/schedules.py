"""`speechmill schedules`"""

from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from speechmill.errors import UsageError
from speechmill.schemas.requests import (
    BatchOptions,
    SpeechBatchOptions,
)
from speechmill_cli.commands.connection import console_at
from speechmill_cli.exits import FAILED
from speechmill_cli.flags.common import (
    Formats,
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

if TYPE_CHECKING:
    from speechmill_cli.terminal.tables import ServerConsole

_RENAMED = {"name": "output_name"}  # a schedule has a name of its own
schedules = typer.Typer(no_args_is_help=True, help="Do what is new, night after night.")

_CRON = "Minute, hour, day, month and weekday, in quotes: '0 2 * * *' is 02:00 each day."
Which = Annotated[str, typer.Argument(metavar="NAME_OR_ID")]
StopAt = Annotated[str | None, typer.Option(metavar="HH:MM", help="When runs are paused.")]
Quiet = Annotated[
    float | None, typer.Option(help="How long a file must have been left unchanged; at first 60.")
]


@schedules.command("create")
@with_options(BatchOptions, SpeechBatchOptions, without=["redo"], renamed=_RENAMED)
def create_schedule(
    source: Annotated[
        str | None, typer.Argument(help="A folder on the server, or an S3 prefix.")
    ] = None,
    cron: Annotated[str, typer.Option(help=_CRON)] = "0 2 * * *",
    timezone: Annotated[str | None, typer.Option(show_default="this machine's")] = None,
    name: Annotated[str | None, typer.Option(show_default="the source's last part")] = None,
    stop_at: StopAt = None,
    quiet_seconds: Quiet = None,
    paused: Annotated[bool, typer.Option("--paused", help="Run only when told to.")] = False,
    manifest: Manifest = None,
    output: Output = None,
    formats: Formats = None,
    include: Patterns = None,
    exclude: Patterns = None,
    kind: KindName = "transcribe",
    priority: Priority = 0,
    webhook_url: Text = None,
    server: Server = None,
    as_json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Make a schedule. Each run takes the files that are new or have changed."""
    with console_at(server, as_json) as console:
        from speechmill_cli.flags.values import format_names, local_timezone

        source, manifest = console.place(source), console.place(manifest)
        name = name or (source or manifest or "").rstrip("/").rpartition("/")[2][:200] or "nightly"
        if any(each.name == name.strip() for each in console.client.schedules()):
            raise UsageError(f"there is a schedule {name!r} already: change it, or give a --name")
        schedule = console.client.create_schedule(
            name,
            cron,
            source,
            options,
            timezone=timezone or local_timezone(),
            stop_at=stop_at,
            quiet_seconds=quiet_seconds,
            paused=paused,
            manifest=manifest,
            output=console.place(output),
            kind=kind,
            formats=format_names(formats, kind),
            include=include or [],
            exclude=exclude or [],
            priority=priority,
            webhook_url=webhook_url,
        )
        console.show_schedule(schedule)


@schedules.command("change")
@with_options(BatchOptions, SpeechBatchOptions, without=["redo"], may_reset=True, renamed=_RENAMED)
def change_schedule(
    which: Which,
    source: Text = None,
    cron: Annotated[str | None, typer.Option(help=_CRON)] = None,
    timezone: Text = None,
    name: Text = None,
    stop_at: StopAt = None,
    quiet_seconds: Quiet = None,
    manifest: Manifest = None,
    output: Output = None,
    formats: Formats = None,
    include: Patterns = None,
    exclude: Patterns = None,
    priority: Annotated[int | None, typer.Option(help="From -100 to 100.")] = None,
    webhook_url: Text = None,
    server: Server = None,
    as_json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Change what is given. An empty text, such as --stop-at '', resets that setting."""
    with console_at(server, as_json) as console:
        from speechmill_cli.flags.values import format_names

        schedule = console.client.schedule(_find(console, which))
        changes = _given(
            name=name,
            cron=cron,
            timezone=timezone,
            stop_at=stop_at,
            quiet_seconds=quiet_seconds,
            source=console.place(source),
            manifest=console.place(manifest),
            output=console.place(output),
            formats=formats and format_names(formats, str(schedule.batch.get("kind"))),
            include=include and list(filter(None, include)),
            exclude=exclude and list(filter(None, exclude)),
            priority=priority,
            webhook_url=webhook_url,
        )
        if options:
            changes["options"] = options
        if not changes:
            raise UsageError("say what is to change; --help lists the settings")
        if source or manifest:  # either takes the other's place
            changes = {"source": None, "manifest": None} | changes
        console.show_schedule(console.client.change_schedule(schedule.id, **changes))


@schedules.command("list")
def list_schedules(server: Server = None, as_json: Json = False) -> None:
    """List schedules, with the next run and how the last one went."""
    with console_at(server, as_json) as console:
        console.table(console.client.schedules())


@schedules.command("show")
def show_schedule(which: Which, server: Server = None, as_json: Json = False) -> None:
    """Show one schedule and its next runs."""
    with console_at(server, as_json) as console:
        console.show_schedule(console.client.schedule(_find(console, which)))


@schedules.command("run")
def run_schedule(
    which: Which, wait: Wait = False, server: Server = None, as_json: Json = False
) -> None:
    """Begin a run now."""
    with console_at(server, as_json) as console:
        if not console.show_batch(console.client.run_schedule(_find(console, which)), wait):
            raise typer.Exit(FAILED)


@schedules.command("runs")
def list_runs(
    which: Which,
    limit: Limit = 50,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print their summaries as CSV.")] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List its runs, newest first. Each is a batch."""
    with console_at(server, as_json) as console:
        from speechmill.outputs.report import render_summaries

        runs = islice(console.client.runs(_find(console, which)), limit)
        if as_csv:
            console.write([render_summaries(runs, as_csv=True)])
        else:
            console.table(runs)


@schedules.command("pause")
def pause_schedule(which: Which, server: Server = None, as_json: Json = False) -> None:
    """Begin no more runs. One that is under way goes on."""
    with console_at(server, as_json) as console:
        console.show_schedule(console.client.pause_schedule(_find(console, which)))


@schedules.command("resume")
def resume_schedule(which: Which, server: Server = None, as_json: Json = False) -> None:
    """Begin runs again, from the next due time."""
    with console_at(server, as_json) as console:
        console.show_schedule(console.client.resume_schedule(_find(console, which)))


@schedules.command("delete")
def delete_schedule(which: Which, server: Server = None) -> None:
    """Delete a schedule. Its runs, transcripts and outputs stay."""
    with console_at(server) as console:
        console.client.delete_schedule(_find(console, which))


def _given(**flags: Any) -> dict[str, Any]:
    return {k: None if value == "" else value for k, value in flags.items() if value is not None}


def _find(console: "ServerConsole", which: str) -> str:
    known = list(console.client.schedules())
    exact = [each.id for each in known if which in (each.id, each.name)]
    ids = exact or [each.id for each in known if each.name.casefold() == which.strip().casefold()]
    if len(ids) > 1:
        raise UsageError(f"{len(ids)} schedules are named {which!r}: give one of {', '.join(ids)}")
    if not ids:
        raise UsageError(f"there is no schedule {which!r}; `speechmill schedules list` names them")
    return ids[0]
