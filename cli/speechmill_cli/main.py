"""The command line. What is slow to import is imported inside a command."""

import gc
import resource
import sys
from contextlib import suppress
from typing import Annotated

import typer

from speechmill_cli.commands import (
    batches,
    doctor,
    export,
    forget,
    jobs,
    keys,
    models,
    schedules,
    search,
    serve,
    synthesize,
    transcribe,
    voices,
    worker,
    workers,
)
from speechmill_models.cores import keep_to_quota

_OPEN_FILES = 65_536  # each waiting caller holds one, and each running job about three

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(transcribe.transcribe)
app.command()(synthesize.synthesize)
app.command()(voices.voices)
app.command()(search.search)
app.command()(export.export)
app.command()(forget.forget)
app.command()(serve.serve)
app.command()(worker.worker)
app.add_typer(jobs.jobs, name="jobs")
app.add_typer(batches.batches, name="batches")
app.add_typer(schedules.schedules, name="schedules")
app.add_typer(models.models, name="models")
app.add_typer(keys.keys, name="keys")
app.command()(workers.workers)
app.command()(doctor.doctor)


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
    keep_to_quota()
    # At Python 3.11's 700, importing torch alone spends over a second collecting nothing.
    gc.set_threshold(10_000)
    # The engine gives up the interpreter's lock in each kernel, and waits this long to get it back.
    sys.setswitchinterval(0.001)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
