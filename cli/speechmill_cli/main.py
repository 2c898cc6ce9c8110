"""The command line. Everything else is imported inside a command, so that --help is instant."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    """Transcribe archives of recordings as durable batch jobs."""


_DECODING, _HARDWARE = "Decoding", "Hardware"


@app.command()
def transcribe(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Files, or folders to search.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where the transcripts go.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            help="A Whisper checkpoint: hub name or folder.",
            show_default="openai/whisper-small; openai/whisper-large-v3-turbo on a GPU",
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="ISO 639 code, such as en.", show_default="detected")
    ] = None,
    formats: Annotated[
        str, typer.Option(help="Any of json,txt,srt,vtt,tsv, or all. JSON is always written.")
    ] = "json,txt",
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a line for each file, as .jsonl or .csv."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be done, and do none of it.")
    ] = False,
    prompt: Annotated[
        str | None,
        typer.Option(help="Names and spellings to expect.", rich_help_panel=_DECODING),
    ] = None,
    translate: Annotated[
        bool,
        typer.Option("--translate", help="Translate into English.", rich_help_panel=_DECODING),
    ] = False,
    temperature: Annotated[
        float, typer.Option(help="0 is greedy; at most 2.", rich_help_panel=_DECODING)
    ] = 0.0,
    top_p: Annotated[
        float, typer.Option(help="Share of probability to sample from.", rich_help_panel=_DECODING)
    ] = 1.0,
    seed: Annotated[int, typer.Option(help="Seed for sampling.", rich_help_panel=_DECODING)] = 0,
    whole_padding: Annotated[
        bool,
        typer.Option(
            "--whole-padding",
            help="Compute all 30 s of every window, as Whisper was trained. Slower.",
            rich_help_panel=_DECODING,
        ),
    ] = False,
    device: Annotated[
        str | None,
        typer.Option(
            help="cpu, cuda, cuda:N or mps.", show_default="auto", rich_help_panel=_HARDWARE
        ),
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(
            help="int8, float16, bfloat16 or float32.",
            show_default="auto",
            rich_help_panel=_HARDWARE,
        ),
    ] = None,
) -> None:
    """Transcribe every recording under the sources. Run it again to do only what is left.

    Exits with 0 if all succeeded, 1 if some failed, 2 for a wrong call and 130 if interrupted.
    """
    from speechmill_cli.exits import exiting, leave

    with exiting():
        from speechmill_cli import arguments, dry, run

        settings = arguments.settings(model=model, device=device, precision=precision)
        options = arguments.options(
            language=language,
            task="translate" if translate else "transcribe",
            prompt=prompt,
            temperature=temperature,
            top_p=top_p,
            seed=seed,
            whole_padding=whole_padding,
        )
        call = arguments.call(settings, options, sources, output, formats, report)
        status = dry.preview(call) if dry_run else run.transcribe(call)
    leave(status)
