"""`speechmill transcribe`"""

from typing import Annotated, Any

import typer

from speechmill.errors import UsageError
from speechmill.formats.table import TEXT_FORMATS
from speechmill.schemas.requests import (
    BatchOptions,
)
from speechmill_cli.flags.common import (
    AlignerName,
    Device,
    DryRun,
    Manifest,
    Patterns,
    Precision,
    Remote,
    Report,
    TokenizerName,
    Trust,
)
from speechmill_cli.flags.options import with_options


@with_options(BatchOptions, without=["model"])
def transcribe(
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="DIR|s3://...", help="Where the transcripts go."),
    ],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...", help="Files, folders to search, or s3://bucket/prefix."
        ),
    ] = None,
    manifest: Manifest = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="Hub name, folder, s3://prefix or modelscope://name. See `speechmill models`.",
            show_default="auto: Parakeet for its 25 languages, and Whisper for the rest",
        ),
    ] = None,
    formats: Annotated[
        str, typer.Option(help=f"Any of {','.join(TEXT_FORMATS)}, or all. JSON is always written.")
    ] = "json,txt",
    report: Report = None,
    include: Patterns = None,
    exclude: Patterns = None,
    dry_run: DryRun = False,
    server: Remote = None,
    exact: Annotated[
        bool,
        typer.Option(
            "--exact",
            help="No approximations: float32 and whole padding. Many times slower.",
            rich_help_panel="Decoding",
        ),
    ] = False,
    device: Device = None,
    precision: Precision = None,
    tokenizer: TokenizerName = None,
    aligner: AlignerName = None,
    trust_remote_code: Trust = False,
    *,
    options: dict[str, Any],
) -> None:
    """Transcribe every recording under the sources. Run it again to do only what is left.

    Exits with 0 if all succeeded, 1 if some failed, 2 for a wrong call and 130 if interrupted.
    """
    from speechmill_cli.exits import exiting, leave

    with exiting():
        from speechmill_cli.flags import values
        from speechmill_cli.run import arguments, batch, remote
        from speechmill_cli.run.dry_run import preview
        from speechmill_cli.server import connect

        if exact and precision:
            raise UsageError("--exact means --precision float32: give only one of them")
        settings = values.settings(
            model=model,
            device=device,
            precision="float32" if exact else precision,
            tokenizer=tokenizer,
            aligner=aligner,
            trust_remote_code=trust_remote_code,
        )
        call = arguments.call(
            settings,
            values.checked(BatchOptions, options | ({"whole_padding": True} if exact else {})),
            sources or [],
            output,
            values.format_names(formats),
            report,
            manifest=manifest,
            include=include,
            exclude=exclude,
        )
        if server is None:
            status = preview(call) if dry_run else batch.run_here(call)
        elif device or precision or exact or dry_run:
            flagged = "--device, --precision, --exact and --dry-run"
            raise UsageError(f"{flagged} cannot be used with --server")
        elif tokenizer or aligner or trust_remote_code:
            raise UsageError("--tokenizer, --aligner and --trust-remote-code are set on the server")
        else:
            status = remote.run_there(call, connect(settings, server), model)
    leave(status)
