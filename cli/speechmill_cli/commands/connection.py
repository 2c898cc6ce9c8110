"""How a command that talks to a server begins."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from speechmill_cli.exits import exiting

if TYPE_CHECKING:
    from speechmill_cli.terminal.tables import ServerConsole


@contextmanager
def console_at(server: str | None, as_json: bool = False) -> Iterator["ServerConsole"]:
    with exiting(advice=""):
        from speechmill_cli.terminal.tables import ServerConsole

        yield ServerConsole(server, as_json)
