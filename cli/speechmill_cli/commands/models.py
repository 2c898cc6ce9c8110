"""`speechmill models`"""

from typing import Annotated

import typer

from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Json, TokenizerName, Trust

models = typer.Typer(no_args_is_help=True, help="List, copy and check models.")


@models.command("list")
def list_models(
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="List what this server offers instead.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the models that the settings offer, and others that would run."""
    with exiting(advice=""):
        from speechmill_cli.actions import model_listing
        from speechmill_cli.flags import values

        model_listing.show(values.settings(), server, as_json)


@models.command()
def pull(
    name: Annotated[
        str,
        typer.Argument(
            help="auto, speakers, a hub name, folder, s3://prefix or modelscope://name."
        ),
    ],
    to: Annotated[
        str | None,
        typer.Option(metavar="DIR|s3://...", help="Where to copy it.", show_default="cache only"),
    ] = None,
) -> None:
    """Make a complete copy of a model, to carry to a machine with no internet."""
    with exiting():
        from speechmill_cli.actions import model_files
        from speechmill_cli.flags import values

        model_files.pull(values.settings(), name, to)


@models.command()
def check(
    name: Annotated[str, typer.Argument(metavar="DIR", help="Or any other name of a model.")],
    tokenizer: TokenizerName = None,
    trust_remote_code: Trust = False,
) -> None:
    """Name each file that a model lacks, and check its tensors' names and shapes.

    Exits with 1 if it finds a fault.
    """
    with exiting(advice=""):
        from speechmill_cli.actions import model_files
        from speechmill_cli.flags import values

        settings = values.settings(tokenizer=tokenizer, trust_remote_code=trust_remote_code)
        raise typer.Exit(model_files.check(settings, name))
