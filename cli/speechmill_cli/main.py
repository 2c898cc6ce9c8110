"""The command line. Everything else is imported inside a command, so that --help is instant."""

import gc
from typing import Annotated

import typer

from speechmill_cli import (
    client_commands,
    forget_command,
    model_commands,
    schedule_commands,
    search_command,
    service_commands,
    synthesize_command,
    transcribe_command,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(transcribe_command.transcribe)
app.command()(synthesize_command.synthesize)
app.command()(search_command.search)
app.command()(forget_command.forget)
app.command()(service_commands.serve)
app.command()(service_commands.worker)
app.add_typer(client_commands.jobs, name="jobs")
app.add_typer(client_commands.batches, name="batches")
app.add_typer(schedule_commands.schedules, name="schedules")
app.add_typer(model_commands.models, name="models")
app.command()(client_commands.workers)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"speechmill {version('speechmill')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Transcribe archives of recordings, and speak books of text, as durable batch jobs."""
    # At Python 3.11's 700, importing torch alone spends over a second collecting nothing.
    gc.set_threshold(10_000)
