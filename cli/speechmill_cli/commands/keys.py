"""`speechmill keys`"""

from typing import Annotated

import typer

from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Json, Local, Server

keys = typer.Typer(help="Make, list and revoke the keys of a server.", no_args_is_help=True)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Of the person or program that will have it.")],
    role: Annotated[str, typer.Option(help="submit, read, edit or admin.")],
    server: Server = None,
    local: Local = False,
    as_json: Json = False,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    with exiting(advice=""):
        from speechmill_cli.actions import keys

        keys.create(name, role, server, local, as_json=as_json)


@keys.command("list")
def list_keys(server: Server = None, local: Local = False, as_json: Json = False) -> None:
    """List the keys, also those that are revoked."""
    with exiting(advice=""):
        from speechmill_cli.actions import keys

        keys.show(server, local, as_json=as_json)


@keys.command()
def revoke(
    key: Annotated[str, typer.Argument(help="Its name or its id.")],
    server: Server = None,
    local: Local = False,
) -> None:
    """End a key and its sessions at once. Its jobs go on."""
    with exiting(advice=""):
        from speechmill_cli.actions import keys

        keys.revoke(key, server, local)
