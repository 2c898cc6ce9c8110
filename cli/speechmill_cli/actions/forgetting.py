"""Forget on this machine and on a server: show what would go, ask, and remove it."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from functools import partial

from speechmill import locations
from speechmill.client.client import Client
from speechmill.errors import JobError, UsageError
from speechmill.places.base import sha256_of
from speechmill.places.places import Places
from speechmill.places.storage import Storage
from speechmill.schemas.forget import MAX_FORGOTTEN, Forgotten
from speechmill.store.forgetting import Forgetting, parse_source
from speechmill_cli.exits import FAILED, RunError
from speechmill_cli.flags import values
from speechmill_cli.run.arguments import resolved
from speechmill_cli.server import connect
from speechmill_cli.store import open_store, store_exists
from speechmill_cli.terminal.text import count, say, short
from speechmill_worker.scheduler.listing.sources import walk

_MAX_SHOWN = 20
_NAMES_AT_ONCE = 2000  # which fit in a request's body


def forget(texts: list[str], server: str | None, *, outputs: bool, yes: bool) -> int:
    settings, uris = values.settings(), _uris(texts)
    storage, local = Storage.of(settings), None
    stores: dict[str, Callable[[bool], Forgotten]] = {}  # each removes if it is given True
    with ExitStack() as stack:
        if store_exists(settings):
            database = stack.enter_context(open_store(settings))
            local = Forgetting(database, storage, storage.places, uris)
        if server or "server_url" in settings.model_fields_set:
            client = connect(settings, server)
            # A server knows what was uploaded to it only by its bytes.
            hashes = {*_hashes(storage.places, uris, local.sources if local else ())}
            names = [uri if locations.is_local(uri) else locations.display(uri) for uri in uris]
            names += [f"sha256:{each}" for each in hashes | (local.hashes if local else set())]
            stores[f"On {server or settings.server_url}"] = partial(
                _on_server, client, names, outputs
            )
        elif local and local.were_sent:
            say("A server has a copy of some, from --server. Give it here to remove that too.")
        if local:  # last, since it alone may know those hashes
            stores["On this machine"] = lambda remove: local.run(outputs=outputs, remove=remove)
        try:
            return _confirmed(stores, yes)
        except JobError as error:
            raise RunError(error.message) from error


def _confirmed(stores: dict[str, Callable[[bool], Forgotten]], yes: bool) -> int:
    plans = {name: run(False) for name, run in stores.items()}
    for name, plan in plans.items():
        _show(name, plan)
    if not (is_stored := any(plan.files for plan in plans.values())):
        say(
            "Nothing is stored of these. Name recordings or texts as they were listed, not outputs."
        )
    elif not (yes := yes or _agrees()):
        say("Nothing was removed. Answer y, or give --yes.")
        return FAILED
    for run in stores.values() if yes else ():  # which also clears what was deleted before
        run(True)
    if is_stored:
        say("Removed.")
    return 0


def _uris(texts: list[str]) -> set[str]:
    if len(texts) > MAX_FORGOTTEN:
        raise UsageError(f"give at most {MAX_FORGOTTEN:,} sources at once, or name their folder")
    try:
        given = list(map(parse_source, texts))
    except ValueError as error:
        raise UsageError(f"source: {error}") from None
    # A command stores a path with its links resolved, and a server as it was given.
    return {*given, *(resolved(uri) for uri in given if locations.is_local(uri))}


def _hashes(places: Places, uris: Collection[str], known: Collection[str]) -> Iterator[str]:
    """Of the local files that are still there, and that this home has no record of."""
    for uri in filter(locations.is_local, uris):
        with suppress(JobError):
            for found in walk(places, uri):
                if found.uri not in known:
                    with suppress(JobError), places.open(found.uri) as opened:
                        yield sha256_of(opened.file)


def _on_server(client: Client, names: list[str], outputs: bool, remove: bool) -> Forgotten:
    first, *rest = (
        client.forget(*names[start : start + _NAMES_AT_ONCE], outputs=outputs, yes=remove)
        for start in range(0, len(names), _NAMES_AT_ONCE)
    )
    for more in rest:
        sums = {name: getattr(first, name) + value for name, value in more if name != "removed"}
        first = first.model_copy(update=sums)
    return first


def _show(where: str, plan: Forgotten) -> None:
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
