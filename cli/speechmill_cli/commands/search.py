"""`speechmill search`"""

from typing import Annotated

import typer

from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Json, Limit, Server, Text


def search(
    words: Annotated[
        list[str], typer.Argument(help="Words, and phrases in quotes.", metavar="WORDS...")
    ],
    batch: Text = None,
    language: Text = None,
    speaker: Annotated[str | None, typer.Option(help="An id, such as A, or a name.")] = None,
    limit: Limit = 50,
    is_local: Annotated[
        bool, typer.Option("--local", help="Search this machine's database, and ask no server.")
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find what was said. With no server running, it searches what `transcribe` has done here."""
    with exiting(advice=""):
        from speechmill_cli.actions.searching import open_search, print_hits

        with open_search(server, is_local) as find:
            print_hits(find, words, batch, language, speaker, limit, as_json)
