"""`speechmill workers`"""

from speechmill_cli.commands.connection import console_at
from speechmill_cli.flags.common import Json, Server


def workers(server: Server = None, as_json: Json = False) -> None:
    """List a server's live workers."""
    with console_at(server, as_json) as console:
        console.table(console.client.workers())
