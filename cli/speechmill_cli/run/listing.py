"""List a command's sources, as a batch's are listed."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.locations import display
from speechmill.outputs.policy import Requirement
from speechmill.store.batches.entries import Entry
from speechmill.store.batches.listings import Listing
from speechmill.store.database import Database
from speechmill.transcript.options import options_of
from speechmill_cli.run.arguments import Call
from speechmill_cli.terminal.text import note
from speechmill_models.errors import ModelError, RequestError
from speechmill_worker.catalog.served_model import ResultMaker
from speechmill_worker.scheduler.listing.origins import Entries
from speechmill_worker.scheduler.listing.triage import Triage

_CHUNK_SIZE = 500


def listed(
    call: Call[Any], listing: Listing, database: Database | None, model: ResultMaker | None
) -> Iterator[list[Entry]]:
    """In chunks. Without a model, only its name is compared with what finished files had."""
    places, max_rows = call.storage.places, call.settings.max_manifest_rows

    def requirement_of(maker: ResultMaker, options: dict[str, Any]) -> Requirement | None:
        try:
            asked = options_of(listing.kind, options)
            return maker.requirement(asked, listing.policy, listing.asked_at, places)
        except (JobError, ModelError, RequestError):  # the row's job will say why
            return None

    ours = [path.as_uri() for path in (call.settings.home, call.report) if path]
    steps = Entries(listing, places, ours + call.storage.folders, max_rows, call.sources).after()
    triage = Triage(
        listing, places, database, requirement_of=partial(requirement_of, model) if model else None
    )
    entries, sources = (entry for entry, _ in steps if entry), dict[str, str]()
    try:
        while chunk := triage.judge(list(islice(entries, _CHUNK_SIZE))):
            for entry in chunk if len(call.sources) > 1 else ():
                if (
                    first := sources.setdefault(entry.destination_key, entry.source)
                ) != entry.source:
                    raise UsageError(
                        f"{display(first)} and {display(entry.source)} would both be written to "
                        f"{display(entry.destination or '')}.json. Name a folder that holds both, "
                        "or give each its own --output."
                    )
            yield chunk
    except JobError as error:
        raise UsageError(error.message) from error


def refuse_if_misnamed(call: Call[Any], num_skipped: int) -> None:
    """An empty folder is a quiet night. A named file or key that is none is a slip."""
    if is_filtered := any(call.origin.patterns) and not num_skipped:
        note("--include and --exclude have left no file.")
    if is_filtered or not call.sources:
        return
    first, shown = call.sources[0], display(call.sources[0])
    if locations.is_local(first) and locations.to_path(first).is_file():
        raise UsageError(f"nothing to transcribe: {shown} is not audio or video")
    is_key = locations.is_s3(first) and locations.split_s3(first)[1] and not first.endswith("/")
    if is_key and not num_skipped:
        raise UsageError(f"source {shown}: there is no such object, and none under {shown}/")
