"""`speechmill forget`"""

from typing import Annotated

import typer

from speechmill_cli.exits import exiting


def forget(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Files, folders or prefixes. They need not exist."
        ),
    ],
    outputs: Annotated[
        bool, typer.Option("--outputs", help="Also delete their outputs, unless those were edited.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Have it forget too.", show_default="SPEECHMILL_SERVER_URL"
        ),
    ] = None,
) -> None:
    """Remove all that is stored of some recordings or texts. The sources themselves stay."""
    with exiting():
        from speechmill_cli.actions import forgetting

        status = forgetting.forget(sources, server, outputs=outputs, yes=yes)
    raise typer.Exit(status)
