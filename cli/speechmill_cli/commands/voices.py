"""`speechmill voices`"""

from typing import Annotated

import typer

from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Json


def voices(
    model: Annotated[str | None, typer.Option(help="List only this model's.")] = None,
    language: Annotated[str | None, typer.Option(help="ISO 639 code, such as en.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="List what this server offers instead.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the voices, each with its model and its language."""
    with exiting(advice=""):
        from speechmill_cli.actions import model_listing
        from speechmill_cli.flags import values

        model_listing.show_voices(values.settings(), server, model, language, as_json)
