"""The `forget` command."""

import sys
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from speechmill.errors import JobError, UsageError
from speechmill_cli.exits import FAILED, RunError, exiting
from speechmill_cli.terminal import count, say, short

if TYPE_CHECKING:
    from collections.abc import Callable

    from speechmill.client import Client
    from speechmill.schemas import Forgotten

_MAX_SHOWN = 20
_NAMES_AT_ONCE = 2000  # which fit in a request's body


def forget(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Files, folders or prefixes. They need not exist."
        ),
    ],
    outputs: Annotated[
        bool, typer.Option("--outputs", help="Also delete their outputs, unless those were edited.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Have it forget too.", show_default="SPEECHMILL_SERVER_URL"
        ),
    ] = None,
) -> None:
    """Remove all that is stored of some recordings or texts. The sources themselves stay."""
    with exiting(), ExitStack() as stack:
        stores = _stores(stack, sources, outputs, server)
        plans = {name: run(False) for name, run in stores.items()}
        for name, plan in plans.items():
            _show(name, plan)
        if not any(plan.files for plan in plans.values()):
            say("Nothing is stored of these sources.")
            if not yes:  # with it, the space of what was deleted before is still cleared
                return
        elif not (yes or _agrees()):
            say("Nothing was removed. Answer y, or give --yes.")
            raise typer.Exit(FAILED)
        try:
            removed = [run(True) for run in stores.values()]
        except JobError as error:
            raise RunError(error.message) from error
        if any(each.files for each in removed):
            say("Removed.")


def _stores(
    stack: ExitStack, texts: list[str], outputs: bool, server: str | None
) -> "dict[str, Callable[[bool], Forgotten]]":
    """For this machine and for a named server, a function that forgets if it is given True."""
    from speechmill import locations
    from speechmill.schemas import MAX_FORGOTTEN
    from speechmill.storage import Storage
    from speechmill.store.forgetting import Forgetting, parse_source
    from speechmill_cli import flags
    from speechmill_cli.arguments import resolved
    from speechmill_cli.desk import connect
    from speechmill_cli.store import open_store, store_exists

    try:
        given = list(map(parse_source, texts))
    except ValueError as error:
        raise UsageError(f"source: {error}") from None
    # A command stores a path with its links resolved, and a server as it was given.
    uris = {*given, *(resolved(uri) for uri in given if locations.is_local(uri))}
    names = sorted(
        locations.display(uri) if "#" in uri or uri[:7] == "upload:" else uri for uri in uris
    )
    if len(names) > MAX_FORGOTTEN:
        raise UsageError(f"give at most {MAX_FORGOTTEN:,} sources at once, or name their folder")
    settings, stores = flags.settings(), dict[str, "Callable[[bool], Forgotten]"]()
    local = None
    if store_exists(settings):
        storage, database = Storage.of(settings), stack.enter_context(open_store(settings))
        local = Forgetting(database, storage, storage.places, uris)
        names += [f"sha256:{content_hash}" for content_hash in sorted(local.hashes)]  # for uploads
    if server or "server_url" in settings.model_fields_set:
        stores[f"On {server or settings.server_url}"] = partial(
            _on_server, connect(settings, server), names, outputs
        )
    if local:  # last, since only it knows those hashes
        stores["On this machine"] = lambda remove: local.run(outputs=outputs, remove=remove)
    return stores


def _on_server(client: "Client", names: list[str], outputs: bool, remove: bool) -> "Forgotten":
    first, *rest = (
        client.forget(*names[start : start + _NAMES_AT_ONCE], outputs=outputs, yes=remove)
        for start in range(0, len(names), _NAMES_AT_ONCE)
    )
    for more in rest:
        sums = {name: getattr(first, name) + value for name, value in more if name != "removed"}
        first = first.model_copy(update=sums)
    return first


def _show(where: str, plan: "Forgotten") -> None:
    if not plan.files:
        return
    counts = ("transcript", plan.transcripts), ("job", plan.jobs), ("upload", plan.uploads)
    what = [count(n, noun) for noun, n in (*counts, ("output file", plan.outputs)) if n]
    say(f"{where}, this removes {', '.join(what) or 'the record'} of {count(plan.files, 'file')}:")
    for source in plan.sources[:_MAX_SHOWN]:
        say(f"  {short(source)}")
    if plan.files > _MAX_SHOWN:
        say(f"  and {plan.files - _MAX_SHOWN:,} more")
    for output in plan.outputs_kept:
        say(f"Stays, as speechmill cannot tell that it is unchanged: {short(output)} (output_kept)")


def _agrees() -> bool:
    print("Remove it? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
