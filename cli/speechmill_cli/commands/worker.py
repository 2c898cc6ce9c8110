"""`speechmill worker`"""

from typing import Annotated

import typer

from speechmill_cli.flags.common import AlignerName, Device, TokenizerName, Trust


def worker(
    model: Annotated[
        list[str] | None,
        typer.Option(help="One to serve; repeatable.", show_default="all that are offered"),
    ] = None,
    device: Device = None,
    tokenizer: TokenizerName = None,
    aligner: AlignerName = None,
    trust_remote_code: Trust = False,
) -> None:
    """Take jobs from Redis. Run one for each GPU, under something that restarts it."""
    from speechmill_cli.exits import exiting

    with exiting(is_service=True):
        from speechmill_cli.actions import service
        from speechmill_cli.flags import values

        settings = values.settings(
            model=model[0] if model and tokenizer else None,
            device=device,
            tokenizer=tokenizer,
            aligner=aligner,
            trust_remote_code=trust_remote_code,
        )
        service.work(settings, model or [])
