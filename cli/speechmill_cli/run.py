"""`transcribe` and `synthesize`: list the sources into a batch, work it off here, and sum up."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.recipe import Options, Recipe, SpeechOptions, kind_of
from speechmill.schemas import UNFINISHED, JobState
from speechmill.store.commands import Commands
from speechmill.store.database import Database
from speechmill.store.doubts import score_earlier
from speechmill.store.reader import Reader
from speechmill.store.results import Results
from speechmill.store.tables import new_id
from speechmill.store.tallies import Tallies
from speechmill.store.trash import Trash
from speechmill_cli.arguments import Call
from speechmill_cli.defaults import default_model
from speechmill_cli.exits import FAILED, RunError
from speechmill_cli.loading import listener_of, load
from speechmill_cli.progress import ProgressDisplay
from speechmill_cli.report import write_report
from speechmill_cli.store import open_store
from speechmill_cli.summary import print_summary
from speechmill_cli.terminal import count, note
from speechmill_worker.listing.planning import Plan, manifest_rows
from speechmill_worker.loaded import Loaded
from speechmill_worker.model import Model
from speechmill_worker.models.shelf import Shelf
from speechmill_worker.synthesis.model import SpeechModel
from speechmill_worker.transcription.model import RecognitionModel
from speechmill_worker.worker import Worker, WorkerError

_POLL_SECONDS = 0.1
_LISTING_NOTE_SECONDS = 10


def transcribe(call: Call[Options]) -> int:
    call.check_home()
    name = default_model(call.settings, call.options.task)
    with open_store(call.settings) as database:
        setup = Shelf(call.settings, note).setup(name, with_aligner=call.options.words)
        model = RecognitionModel(setup, call.settings, Results(database))
        return _run(call, call.plan(call.recipe(setup)), database, model)


def synthesize(call: Call[SpeechOptions]) -> int:
    call.check_home()
    settings, places, shelf = call.settings, call.storage.places, Shelf(call.settings, note)
    with open_store(settings) as database:
        setup, results = shelf.speech_setup(settings.synthesizers[0]), Results(database)

        def recipe_of(own: dict[str, Any]) -> Recipe:
            options = call.options.model_copy(update=own)
            return setup.cast(options, places, settings.precision).recipe

        try:
            plan = call.plan(recipe_of({}))
        except JobError as error:
            raise UsageError(f"--voice: {error.message}") from error
        if call.manifest:
            rows = manifest_rows(plan, call.manifest, settings.max_manifest_rows, recipe_of)
            plan = replace(plan, rows=rows)
        find_listener = cache(partial(listener_of, shelf, results))
        if call.options.verify:
            find_listener()  # a wrong name is refused now, and not by each job
        model = SpeechModel(setup, settings, results, call.storage, find_listener)
        status = _run(call, plan, database, model)
        with suppress(JobError):  # the next run will
            Trash(database, call.storage).empty()
        return status


def _run(call: Call[Any], plan: Plan, database: Database, model: Model[Loaded]) -> int:
    commands, tallies, reader = Commands(database), Tallies(database), Reader(database)
    batch_id, needs_model = _list(call, plan, database)
    before = tallies.progress(batch_id)
    if sum(before.counts.values()) == before.counts[JobState.SKIPPED]:
        refuse_if_misnamed(call, before.counts[JobState.SKIPPED])
    _score_earlier(call, database, batch_id)

    seconds = 0.0
    try:
        if commands.is_unfinished(batch_id):
            _check_buckets(call)
            if needs_model:
                _load(model)
            seconds = _work(call, database, batch_id, model)
        commands.close(batch_id)
    finally:
        if call.report:
            write_report(call.storage.places, call.report, reader.report(batch_id))
    after = tallies.progress(batch_id)
    audio_seconds = after.audio_seconds - before.audio_seconds
    num_earlier, lines = before.counts[JobState.SUCCEEDED], reader.report(batch_id)
    print_summary(lines, num_earlier, audio_seconds, seconds, call.output, kind_of(call.options))
    left = (JobState.FAILED, *UNFINISHED)  # another command may have listed more by now
    return FAILED if any(after.counts[state] for state in left) else 0


def refuse_if_misnamed(call: Call[Any], num_skipped: int) -> None:
    """A folder with no recordings is a quiet night. A named file or key that is none is a slip."""
    first, shown = call.sources[0], locations.display(call.sources[0])
    if locations.is_local(first) and locations.to_path(first).is_file():
        raise UsageError(f"nothing to transcribe: {shown} is not audio or video")
    is_key = locations.is_s3(first) and locations.split_s3(first)[1] and not first.endswith("/")
    if is_key and not num_skipped:
        raise UsageError(f"source {shown}: there is no such object, and none under {shown}/")


def _check_buckets(call: Call[Any]) -> None:
    """Find a mistyped or closed bucket now, not after the first file has been transcribed."""
    try:
        if locations.is_s3(call.settings.storage_root):
            call.storage.check(new_id())
        if locations.is_s3(call.output):
            call.storage.places.s3.check_bucket(call.output)
    except JobError as error:
        raise UsageError(error.message) from error


def _score_earlier(call: Call[Any], database: Database, batch_id: str) -> None:
    try:
        if score_earlier(database, call.storage, batch_id):
            note("Ranking the transcripts of an earlier release, once.")
            while score_earlier(database, call.storage, batch_id):
                pass
    except JobError as error:  # the run may well need nothing else from there
        note(f"Some earlier transcripts are left without a rank: {error.message}")


def _load(model: Model[Loaded]) -> None:
    note(f"Loading {model.name}")
    started = time.monotonic()
    loaded = load(model)
    note(
        f"Ready in {time.monotonic() - started:.1f} s: {loaded.device}, "
        f"{loaded.precision}, {count(loaded.engine.num_slots, 'slot')}"
    )


def _list(call: Call[Any], plan: Plan, database: Database) -> tuple[str, bool]:
    """Return the batch, and whether any of its jobs needs the model."""
    commands = Commands(database)
    listing = commands.begin_listing(call.key(plan.recipe), plan.recipe, plan.output, plan.formats)
    needs_model, num_files, noted_at = False, 0, time.monotonic()
    for chunk in plan.entries(Results(database)):
        unfinished = commands.add(listing, chunk)
        needs_model |= any(entry.result is None for entry in unfinished)
        num_files += len(chunk)
        if time.monotonic() - noted_at > _LISTING_NOTE_SECONDS:
            note(f"Listing: {count(num_files, 'file')} so far")
            noted_at = time.monotonic()
    commands.end_listing(listing)
    return listing.batch_id, needs_model


def _work(call: Call[Any], database: Database, batch_id: str, model: Model[Loaded]) -> float:
    """Run the batch to its end. Returns the seconds that took."""
    commands, tallies, started = Commands(database), Tallies(database), time.monotonic()
    with ProgressDisplay(lambda: tallies.progress(batch_id)) as display:
        models = {model.name: model}
        worker = Worker(call.settings, database, call.storage, models, batch_id)
        try:
            while commands.is_unfinished(batch_id):
                worker.check()
                display.refresh()
                time.sleep(_POLL_SECONDS)
        except WorkerError as error:
            raise RunError(str(error)) from error
        finally:
            worker.stop()
    return time.monotonic() - started
