"""`speechmill transcribe`"""

from pathlib import Path
from typing import Annotated

import typer

from speechmill.errors import UsageError
from speechmill_cli.flags.common import (
    AlignerName,
    DoubtOver,
    DryRun,
    Overwrite,
    Patterns,
    Redo,
    Remote,
    TokenizerName,
    Trust,
    Words,
)

_DECODING, _HARDWARE = "Decoding", "Hardware"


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
    manifest: Annotated[
        str | None, typer.Option(metavar="FILE", help="A list of sources, in their place.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="Hub name, folder, s3://prefix or modelscope://name. See `speechmill models`.",
            show_default="openai/whisper-small; openai/whisper-large-v3-turbo on a GPU",
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(
            help="ISO 639 code, such as en, or candidates, such as de,en.", show_default="detected"
        ),
    ] = None,
    formats: Annotated[
        str, typer.Option(help="Any of json,txt,srt,vtt,tsv, or all. JSON is always written.")
    ] = "json,txt",
    words: Words = False,
    split_channels: Annotated[
        bool, typer.Option("--split-channels", help="Transcribe each channel apart, as in a call.")
    ] = False,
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
    prompt: Annotated[
        str | None,
        typer.Option(help="Names and spellings to expect.", rich_help_panel=_DECODING),
    ] = None,
    instruction: Annotated[
        str | None,
        typer.Option(help="What a chat model is to do instead.", rich_help_panel=_DECODING),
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
    exact: Annotated[
        bool,
        typer.Option(
            "--exact",
            help="No approximations: float32 and whole padding. Many times slower.",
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
    tokenizer: TokenizerName = None,
    aligner: AlignerName = None,
    trust_remote_code: Trust = False,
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
        options = values.options(
            language=language,
            task="translate" if translate else "transcribe",
            prompt=prompt,
            instruction=instruction,
            temperature=temperature,
            top_p=top_p,
            seed=seed,
            whole_padding=whole_padding or exact,
            words=words,
            split_channels=split_channels,
        )
        call = arguments.call(
            settings,
            options,
            sources or [],
            output,
            values.format_names(formats),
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
        elif device or precision or exact or dry_run:
            flagged = "--device, --precision, --exact and --dry-run"
            raise UsageError(f"{flagged} cannot be used with --server")
        elif tokenizer or aligner or trust_remote_code:
            raise UsageError("--tokenizer, --aligner and --trust-remote-code are set on the server")
        else:
            status = remote.run_there(call, connect(settings, server), model)
    leave(status)
