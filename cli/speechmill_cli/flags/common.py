"""Flags that several commands have."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from speechmill.formats.table import AUDIO_FORMATS, TEXT_FORMATS

Id = Annotated[str, typer.Argument(metavar="ID")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", show_default="SPEECHMILL_SERVER_URL, or http://127.0.0.1:8000"),
]
Local = Annotated[
    bool, typer.Option("--local", help="Use this machine's database, and ask no server.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, an object on each line.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the end; exit with 1 on a failure.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9)]
Text = Annotated[str | None, typer.Option(show_default=False)]
Priority = Annotated[int, typer.Option(help="From -100 to 100; higher goes first.")]
KindName = Annotated[Literal["transcribe", "synthesize"], typer.Option(case_sensitive=False)]
Formats = Annotated[
    str | None,
    typer.Option(
        help=f"Any of {','.join(TEXT_FORMATS)}, or all; for speech also {','.join(AUDIO_FORMATS)}.",
        show_default="json,txt; for speech json,wav",
    ),
]
Manifest = Annotated[
    str | None, typer.Option(metavar="FILE", help="A list of sources, in their place.")
]
Output = Annotated[str | None, typer.Option("--output", "-o", help="Folder or prefix.")]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a line for each file, as .jsonl or .csv.")
]
Device = Annotated[
    str | None,
    typer.Option(help="cpu, cuda, cuda:N or mps.", show_default="auto", rich_help_panel="Hardware"),
]
Precision = Annotated[
    str | None,
    typer.Option(
        help="int8, float16, bfloat16 or float32.", show_default="auto", rich_help_panel="Hardware"
    ),
]
Patterns = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Repeatable.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="List what would be done, and do none of it.")
]
Remote = Annotated[
    str | None, typer.Option(metavar="URL", help="Have a speechmill server do the work.")
]


_PANEL = "Model files"

TokenizerName = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Take the tokenizer from here.", rich_help_panel=_PANEL),
]
AlignerName = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="Times the words of Qwen models: Qwen/Qwen3-ForcedAligner-0.6B, or a copy.",
        rich_help_panel=_PANEL,
    ),
]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust-remote-code",
        help="Run the tokenizer class that a checkpoint ships.",
        rich_help_panel=_PANEL,
    ),
]
