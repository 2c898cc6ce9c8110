"""`speechmill search`"""

from typing import Annotated, Any

import typer

from speechmill.schemas.search import Filters, SearchOrder
from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Json, Limit, Local, Server
from speechmill_cli.flags.options import with_options


@with_options(Filters, without=["order"])
def search(
    words: Annotated[
        list[str],
        typer.Argument(help="Words, prefixes such as light*, and phrases.", metavar="WORDS..."),
    ],
    order: Annotated[SearchOrder, typer.Option(case_sensitive=False)] = "newest",
    limit: Limit = 50,
    is_local: Local = False,
    server: Server = None,
    as_json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Find what was said. With no server running, it searches what `transcribe` has done here."""
    with exiting(advice=""):
        from speechmill_cli.actions import searching

        searching.search(words, options | {"order": order}, limit, server, is_local, as_json)
