"""What the commands that talk to a server have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from speechmill_cli.exits import exiting

if TYPE_CHECKING:
    from speechmill_cli.desk import Desk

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
Patterns = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Repeatable.")]


@contextmanager
def desk_at(server: str | None, as_json: bool = False) -> Iterator["Desk"]:
    with exiting(advice=""):
        from speechmill_cli.desk import Desk

        yield Desk(server, as_json)


def job_options(translate: bool, **given: str | bool | None) -> dict[str, Any]:
    task = {"task": "translate"} if translate else {}
    return {name: value for name, value in given.items() if value} | task
