"""`speechmill doctor`"""

import typer

from speechmill_cli.exits import exiting
from speechmill_cli.flags.common import Json


def doctor(as_json: Json = False) -> None:
    """Check the device, models, database, Redis, storage and roots, and say what to mend."""
    with exiting(advice=""):
        from speechmill_cli.actions import doctor

        status = doctor.examine(as_json=as_json)
    raise typer.Exit(status)
