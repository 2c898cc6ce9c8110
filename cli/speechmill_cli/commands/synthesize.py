"""`speechmill synthesize`"""

from pathlib import Path
from typing import Annotated

import typer

from speechmill.errors import UsageError
from speechmill_cli.flags.common import (
    DoubtOver,
    DryRun,
    Overwrite,
    Patterns,
    Redo,
    Remote,
    Speed,
    Verify,
    VoiceName,
)

_SAMPLING, _HARDWARE = "Sampling", "Hardware"
_ADVISED = "as the model's makers advise"


def synthesize(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR|s3://...", help="Where the audio goes.")
    ],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TEXT_FILE...", help="Files, folders to search, or s3://bucket/prefix."
        ),
    ] = None,
    manifest: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="CSV or JSON Lines with a text and a voice in each row."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="piper, a Piper voice, or a hub name, folder or s3://prefix.", show_default="piper"
        ),
    ] = None,
    voice: VoiceName = None,
    format: Annotated[
        str,
        typer.Option(
            "--format",
            "--formats",
            help="wav, flac, mp3, opus, aac or pcm; add srt or vtt for subtitles. "
            "JSON is always written.",
        ),
    ] = "wav",
    speed: Speed = None,
    verify: Verify = False,
    language: Annotated[
        str | None, typer.Option(help="ISO 639 code, such as en.", show_default="the voice's")
    ] = None,
    instruction: Annotated[
        str | None, typer.Option(help="How to speak, or the voice to design. For Qwen3-TTS.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a line for each file, as .jsonl or .csv."),
    ] = None,
    include: Patterns = None,
    exclude: Patterns = None,
    overwrite: Overwrite = False,
    redo: Redo = False,
    doubt_over: DoubtOver = None,
    dry_run: DryRun = False,
    server: Remote = None,
    seed: Annotated[
        int, typer.Option(help="The same gives the same speech.", rich_help_panel=_SAMPLING)
    ] = 0,
    temperature: Annotated[
        float | None, typer.Option(show_default=_ADVISED, rich_help_panel=_SAMPLING)
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(show_default=_ADVISED, rich_help_panel=_SAMPLING)
    ] = None,
    top_p: Annotated[
        float | None, typer.Option(show_default=_ADVISED, rich_help_panel=_SAMPLING)
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            help="cpu, cuda, cuda:N or mps. Piper uses the CPU.",
            show_default="auto",
            rich_help_panel=_HARDWARE,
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
    """Speak every text under the sources. Run it again to do only what is left.

    Exits with 0 if all succeeded, 1 if some failed, 2 for a wrong call and 130 if interrupted.
    """
    from speechmill_cli.exits import exiting, leave

    with exiting():
        from speechmill_cli.flags import values
        from speechmill_cli.flags.common import voice_place
        from speechmill_cli.run import arguments, batch, remote
        from speechmill_cli.run.dry_run import preview
        from speechmill_cli.server import connect

        settings = values.settings(speech_model=model, device=device, precision=precision)
        options = values.speech_options(
            voice=voice_place(voice),
            speed=1 if speed is None else speed,
            verify=verify,
            language=language,
            instruction=instruction,
            seed=seed,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
        )
        formats = values.format_names(format, "synthesize")
        call = arguments.call(
            settings,
            options,
            sources or [],
            output,
            formats,
            report,
            manifest=manifest,
            include=include,
            exclude=exclude,
            overwrite=overwrite,
            redo=redo,
            doubt_over=doubt_over,
        )
        if server is None:
            status = preview(call) if dry_run else batch.run_here(call)
        elif device or precision or dry_run:
            raise UsageError("--device, --precision and --dry-run cannot be used with --server")
        else:
            status = remote.run_there(call, connect(settings, server), model)
    leave(status)
