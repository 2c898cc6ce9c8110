"""`speechmill serve`"""

from typing import Annotated

import typer

from speechmill_cli.flags.common import AlignerName, Device, TokenizerName, Trust


def serve(
    host: Annotated[
        str, typer.Option(help="Any but loopback needs SPEECHMILL_API_KEYS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8000,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave the jobs to `speechmill worker`.")
    ] = False,
    device: Device = None,
    tokenizer: TokenizerName = None,
    aligner: AlignerName = None,
    trust_remote_code: Trust = False,
) -> None:
    """Run the HTTP API, the scheduler and, by default, a worker."""
    from speechmill_cli.exits import exiting

    with exiting(is_service=True):
        from speechmill_cli.actions import service
        from speechmill_cli.flags import values

        settings = values.settings(
            device=device, tokenizer=tokenizer, aligner=aligner, trust_remote_code=trust_remote_code
        )
        service.serve(settings, host, port, with_worker=not no_worker)
