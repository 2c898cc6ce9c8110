"""`speechmill synthesize`"""

from typing import Annotated, Any

import typer

from speechmill.errors import UsageError
from speechmill.formats.table import AUDIO_FORMATS
from speechmill.schemas.requests import (
    SpeechBatchOptions,
)
from speechmill_cli.flags.common import (
    Device,
    DryRun,
    Patterns,
    Precision,
    Remote,
    Report,
)
from speechmill_cli.flags.options import with_options


@with_options(SpeechBatchOptions, without=["model"])
def synthesize(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR|s3://...", help="Where the audio goes.")
    ],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="EPUB, DOCX, HTML, Markdown or text files, folders to search, or s3://bucket/prefix.",
        ),
    ] = None,
    manifest: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="CSV or JSON Lines with a text and a voice in each row."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="kokoro, piper, a Piper voice, or a hub name, folder or s3://prefix.",
            show_default="piper",
        ),
    ] = None,
    format: Annotated[
        str,
        typer.Option(
            "--format",
            "--formats",
            help=f"Any of {','.join(AUDIO_FORMATS)}; add srt or vtt for subtitles. "
            "JSON is always written.",
        ),
    ] = "wav",
    report: Report = None,
    include: Patterns = None,
    exclude: Patterns = None,
    dry_run: DryRun = False,
    server: Remote = None,
    device: Device = None,
    precision: Precision = None,
    *,
    options: dict[str, Any],
) -> None:
    """Speak every text under the sources. Run it again to do only what is left.

    Exits with 0 if all succeeded, 1 if some failed, 2 for a wrong call and 130 if interrupted.
    """
    from speechmill_cli.exits import exiting, leave

    with exiting():
        from speechmill.settings import KOKORO, PIPER
        from speechmill_cli.flags import values
        from speechmill_cli.run import arguments, batch, remote
        from speechmill_cli.run.dry_run import preview
        from speechmill_cli.server import connect
        from speechmill_models.families.kokoro.files import voice_names

        if not model and str(options.get("voice")).lower() in voice_names(None):
            model = None if values.settings().synthesizers != [PIPER] else KOKORO
        settings = values.settings(speech_model=model, device=device, precision=precision)
        formats = values.format_names(format, "synthesize")
        call = arguments.call(
            settings,
            values.checked(SpeechBatchOptions, options),
            sources or [],
            output,
            formats,
            report,
            manifest=manifest,
            include=include,
            exclude=exclude,
        )
        if server is None:
            status = preview(call) if dry_run else batch.run_here(call)
        elif device or precision or dry_run:
            raise UsageError("--device, --precision and --dry-run cannot be used with --server")
        else:
            status = remote.run_there(call, connect(settings, server), model)
    leave(status)
