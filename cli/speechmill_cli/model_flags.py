"""The flags of every command that loads a model."""

from typing import Annotated

import typer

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
