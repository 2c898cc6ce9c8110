"""What the commands that talk to a server have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from speechmill_cli.exits import exiting

if TYPE_CHECKING:
    from speechmill_cli.terminal.tables import ServerConsole

Id = Annotated[str, typer.Argument(metavar="ID")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", show_default="SPEECHMILL_SERVER_URL, or http://127.0.0.1:8000"),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, an object on each line.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the end; exit with 1 on a failure.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9)]
Text = Annotated[str | None, typer.Option(show_default=False)]
Priority = Annotated[int, typer.Option(help="From -100 to 100; higher goes first.")]
Translate = Annotated[bool, typer.Option("--translate", help="Translate into English.")]
Words = Annotated[bool, typer.Option("--words", help="Time each word.")]
Split = Annotated[bool, typer.Option("--split-channels", help="Transcribe each channel apart.")]
KindName = Annotated[Literal["transcribe", "synthesize"], typer.Option(case_sensitive=False)]
VoiceName = Annotated[
    str | None,
    typer.Option(
        help="A voice's name, a speaker's JSON file, or a recording to clone.",
        show_default="the model's",
    ),
]
Speed = Annotated[float | None, typer.Option(help="Of the speech, from 0.25 to 4.")]
Verify = Annotated[
    bool, typer.Option("--verify", help="Transcribe each piece back, and remake one that differs.")
]
Formats = Annotated[
    str | None,
    typer.Option(
        help="Any of json,txt,srt,vtt,tsv, or all; for speech also wav,flac,mp3,opus,aac,pcm.",
        show_default="json,txt; for speech json,wav",
    ),
]
Patterns = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Repeatable.")]
_AGAIN = "Finished files"
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        help="Replace outputs that are edited, foreign, or of another recording.",
        rich_help_panel=_AGAIN,
    ),
]
Redo = Annotated[
    bool,
    typer.Option(
        "--redo",
        help="Do them again, and failed ones too. Later runs keep the result.",
        rich_help_panel=_AGAIN,
    ),
]
DoubtOver = Annotated[
    float | None,
    typer.Option(
        metavar="X", help="Redo only those with more doubt than X.", rich_help_panel=_AGAIN
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="List what would be done, and do none of it.")
]
Remote = Annotated[
    str | None, typer.Option(metavar="URL", help="Have a speechmill server do the work.")
]


@contextmanager
def console_at(server: str | None, as_json: bool = False) -> Iterator["ServerConsole"]:
    with exiting(advice=""):
        from speechmill_cli.terminal.tables import ServerConsole

        yield ServerConsole(server, as_json)


def job_options(translate: bool, **given: str | float | None) -> dict[str, Any]:
    task = {"task": "translate"} if translate else {}
    return {k: v for k, v in given.items() if v is not None and v is not False and v != ""} | task


def voice_place(voice: str | None) -> str | None:
    """A voice that is a file here gets its whole path."""
    from speechmill.locations import has_scheme
    from speechmill.transcript.options import is_place

    if voice and not has_scheme(voice) and (is_place(voice) or os.path.isdir(voice)):  # noqa: PTH112
        return os.path.abspath(os.path.expanduser(voice))  # noqa: PTH100, PTH111
    return voice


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


Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps.", show_default="auto")]
