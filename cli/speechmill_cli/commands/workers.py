"""`speechmill workers`"""

from speechmill_cli.flags.common import Json, Server, console_at


def workers(server: Server = None, as_json: Json = False) -> None:
    """List a server's live workers."""
    with console_at(server, as_json) as console:
        console.table(console.client.workers())
