"""The flags of `serve` and `worker`."""

from typing import Annotated

import typer

from speechmill_cli.model_flags import AlignerName, TokenizerName, Trust

Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps.", show_default="auto")]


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
        from speechmill_cli import flags, service

        settings = flags.settings(
            device=device, tokenizer=tokenizer, aligner=aligner, trust_remote_code=trust_remote_code
        )
        service.serve(settings, host, port, with_worker=not no_worker)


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
        from speechmill_cli import flags, service

        settings = flags.settings(
            model=model[0] if model and tokenizer else None,
            device=device,
            tokenizer=tokenizer,
            aligner=aligner,
            trust_remote_code=trust_remote_code,
        )
        service.work(settings, model or [])
