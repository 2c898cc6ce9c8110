"""`--dry-run`: say what would be done, and do none of it."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from speechmill import locations
from speechmill.errors import JobError
from speechmill.formats.headerless import headerless_of, recording_hash
from speechmill.outputs.delivery import Recording
from speechmill.outputs.files import Outputs
from speechmill.outputs.lookup import find_place
from speechmill.places.base import sha256_of
from speechmill.schemas.responses import JobState
from speechmill.settings import AUTO
from speechmill.store.batches.entries import Entry
from speechmill.store.batches.listings import Listing
from speechmill.store.database import Database, database_url
from speechmill.store.results.results import Results
from speechmill.store.results.sources import known_hash
from speechmill.transcript.options import kind_of, less_defaults, options_of
from speechmill_cli.run.arguments import Call
from speechmill_cli.run.listing import listed
from speechmill_cli.run.loading import default_model, recognizer_of, synthesizer_of
from speechmill_cli.store import open_store, store_exists
from speechmill_cli.terminal.text import count, length, say, short
from speechmill_models.errors import ModelError, RequestError
from speechmill_worker.audio.decode.container import open_container, stated_seconds
from speechmill_worker.audio.decode.headerless import lacks_header, seconds_of
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.catalog.served_model import ResultMaker


def preview(call: Call[Any]) -> int:
    call.check_home()
    settings, kind, catalog = call.settings, kind_of(call.options), Catalog(call.settings)
    if is_speech := kind == "synthesize":
        name, find = settings.synthesizers[0], synthesizer_of
        is_here = catalog.has(name) and not (
            call.options.voice or call.options.verify or call.origin.manifest
        )
    else:
        name, find = default_model(settings), recognizer_of
        is_here = bool(replace(catalog, may_download=False).auto_models(name)) or (
            catalog.has_recognizer(name, with_aligner=call.options.needs_words)
        )
    counts: Counter[str] = Counter()
    audio_seconds = 0.0
    with ExitStack() as stack:
        database = stack.enter_context(open_store(settings)) if store_exists(settings) else None
        results = Results(database or Database(database_url(settings)))
        model = find(call, results) if is_here else None
        name = model.name if model else name
        options = call.options.model_dump(exclude_defaults=True)
        listing = Listing(
            call.origin, kind, name, options, call.policy, time.time(), is_command=True
        )
        for chunk in listed(call, listing, database, model):
            for entry in map(partial(_placed, call), chunk):
                outputs = Outputs(call.storage.places, entry.destination or "")
                needs_no_model = partial(_needs_no_model, call, listing, database, model, outputs)
                action, detail, seconds = _foresee(listing, entry, needs_no_model)
                if action in (kind, "render"):
                    detail += _fate_of_edits(call, entry, outputs, results)
                counts[action] += 1
                audio_seconds += seconds
                if action != "done":
                    say(f"{action:<10} {short(locations.display(entry.source))}{detail}")
    is_timed = not is_speech and call.sources and all(map(locations.is_local, call.sources))
    about = f" (about {length(audio_seconds)})" if is_timed else ""
    later = "" if is_here or catalog.has(name) else ", after downloading it"
    if name == AUTO and not catalog.has(name):
        later = ", after downloading the models that they need"
    say(
        f"Would {kind} {count(counts[kind], 'file')}{about} "
        f"with {name}{later}. "
        f"To render only: {counts['render']:,}. Done already: {counts['done']:,}. "
        f"Unreadable: {counts['fail']:,}. "
        f"Not {'text' if is_speech else 'media'}: {counts['skip']:,}."
    )
    return 0


def _placed(call: Call[Any], entry: Entry) -> Entry:
    """With the name that its outputs have, if that holds a language and they are there."""
    if entry.state != JobState.QUEUED or not (place := entry.destination):
        return entry
    if entry.delivery:
        return entry._replace(destination=entry.delivery.place(place))
    found = find_place(call.storage.places, place, entry.source, call.options)
    return entry._replace(destination=found or place)


def _foresee(
    listing: Listing, entry: Entry, needs_no_model: Callable[[Entry], bool]
) -> tuple[str, str, float]:
    """The action, what follows the file's name, and the seconds of audio for the model."""
    if entry.state == JobState.SUCCEEDED:
        return "done", "", 0
    if entry.state == JobState.SKIPPED:
        return "skip", "", 0
    if entry.error:
        return "fail", f": {entry.error.message}", 0
    target = f" -> {short(locations.display(entry.destination or ''))}.json"
    try:
        if needs_no_model(entry):
            return "render", target, 0
        if listing.kind == "synthesize" or not locations.is_local(entry.source):
            return listing.kind, target, 0
        with locations.to_path(entry.source).open("rb") as file:
            if (form := headerless_of(entry.source)) and lacks_header(file):
                return listing.kind, target, seconds_of(file, form)
            with open_container(file) as container:
                return listing.kind, target, stated_seconds(container) or 0
    except (JobError, ModelError, RequestError) as error:
        return "fail", f": {error}", 0
    except OSError as error:
        return "fail", f": {JobError.from_read(error).message}", 0


def _fate_of_edits(call: Call[Any], entry: Entry, outputs: Outputs, results: Results) -> str:
    held = outputs.delivery(entry.delivery, results.unrecorded(call.storage, entry.delivery))
    there = filter(
        outputs.is_there,
        dict.fromkeys([*call.policy.files(call.formats), *(held.files if held else ())]),
    )
    if not (names := [name for name in there if not outputs.is_own(name, held)]):
        return ""
    return f" ({'overwrites' if call.policy.overwrite else 'keeps'} the {', '.join(names)} there)"


def _needs_no_model(
    call: Call[Any],
    listing: Listing,
    database: Database | None,
    model: ResultMaker | None,
    outputs: Outputs,
    entry: Entry,
) -> bool:
    """Raises JobError if its place is another recording's. It reads only a source that has one."""
    places, destination, policy = call.storage.places, entry.destination or "", listing.policy
    held = entry.delivery or outputs.delivery(None, None)
    content_hash = database and known_hash(database, entry.source, entry.source_version)
    if held and (held.source, held.source_version) == (entry.source, entry.source_version):
        content_hash = held.content_hash
    elif held and not content_hash and entry.text is None:
        with places.open(entry.source) as opened:
            content_hash = recording_hash(sha256_of(opened.file), entry.source)
    manifest = call.origin.manifest if entry.text is not None else None
    recording = Recording(entry.source, entry.source_version, content_hash or "", manifest or "")
    held = held and outputs.with_hash(held, recording)
    given = less_defaults(listing.kind, listing.options | (entry.options or {}))
    options = options_of(listing.kind, given)
    if held and held.holds(recording, destination, places.is_gone, overwrite=policy.overwrite):
        asked = options, policy, listing.asked_at, places
        if (model.requirement(*asked) if model else listing.requirement(given)).is_met_by(held):
            return True
    if not (database and model and content_hash) or policy.is_redo:
        return False
    result_options = model.result_options(options, places)
    alike = [result_options, result_options.with_words()] if model.times_words else [result_options]
    return Results(database).has_any([each.content_key(content_hash) for each in alike])
