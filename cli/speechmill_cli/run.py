"""`speechmill transcribe`: list the sources into a batch, work it off here, and sum up."""

import time

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.schemas import UNFINISHED, JobState
from speechmill.store.commands import Commands
from speechmill.store.database import Database
from speechmill.store.doubts import score_earlier
from speechmill.store.reader import Reader
from speechmill.store.results import Results
from speechmill.store.tables import new_id
from speechmill.store.tallies import Tallies
from speechmill_cli.arguments import Call
from speechmill_cli.defaults import default_model
from speechmill_cli.exits import FAILED, RunError
from speechmill_cli.loading import load
from speechmill_cli.progress import ProgressDisplay
from speechmill_cli.report import write_report
from speechmill_cli.store import open_store
from speechmill_cli.summary import print_summary
from speechmill_cli.terminal import count, note
from speechmill_worker.listing.planning import Plan
from speechmill_worker.model import Model
from speechmill_worker.models.shelf import Shelf
from speechmill_worker.worker import Worker, WorkerError

_POLL_SECONDS = 0.1
_LISTING_NOTE_SECONDS = 10


def transcribe(call: Call) -> int:
    call.check_home()
    name = default_model(call.settings, call.options.task)
    with open_store(call.settings) as database:
        setup = Shelf(call.settings, note).setup(name, with_aligner=call.options.words)
        commands, tallies, reader = Commands(database), Tallies(database), Reader(database)
        batch_id, needs_model = _list(call, call.plan(setup), database)
        before = tallies.progress(batch_id)
        if sum(before.counts.values()) == before.counts[JobState.SKIPPED]:
            refuse_if_misnamed(call, before.counts[JobState.SKIPPED])
        _score_earlier(call, database, batch_id)

        seconds = 0.0
        try:
            if commands.is_unfinished(batch_id):
                _check_buckets(call)
                model = Model(setup, call.settings, Results(database))
                if needs_model:
                    _load(model)
                seconds = _work(call, database, batch_id, model)
            commands.close(batch_id)
        finally:
            if call.report:
                write_report(call.storage.places, call.report, reader.report(batch_id))
        after = tallies.progress(batch_id)
        audio_seconds = after.audio_seconds - before.audio_seconds
        num_earlier = before.counts[JobState.SUCCEEDED]
        print_summary(reader.report(batch_id), num_earlier, audio_seconds, seconds, call.output)
        left = (JobState.FAILED, *UNFINISHED)  # another command may have listed more by now
        return FAILED if any(after.counts[state] for state in left) else 0


def refuse_if_misnamed(call: Call, num_skipped: int) -> None:
    """A folder with no recordings is a quiet night. A named file or key that is none is a slip."""
    first, shown = call.sources[0], locations.display(call.sources[0])
    if locations.is_local(first) and locations.to_path(first).is_file():
        raise UsageError(f"nothing to transcribe: {shown} is not audio or video")
    is_key = locations.is_s3(first) and locations.split_s3(first)[1] and not first.endswith("/")
    if is_key and not num_skipped:
        raise UsageError(f"source {shown}: there is no such object, and none under {shown}/")


def _check_buckets(call: Call) -> None:
    """Find a mistyped or closed bucket now, not after the first file has been transcribed."""
    try:
        if locations.is_s3(call.settings.storage_root):
            call.storage.check(new_id())
        if locations.is_s3(call.output):
            call.storage.places.s3.check_bucket(call.output)
    except JobError as error:
        raise UsageError(error.message) from error


def _score_earlier(call: Call, database: Database, batch_id: str) -> None:
    try:
        if score_earlier(database, call.storage, batch_id):
            note("Ranking the transcripts of an earlier release, once.")
            while score_earlier(database, call.storage, batch_id):
                pass
    except JobError as error:  # the run may well need nothing else from there
        note(f"Some earlier transcripts are left without a rank: {error.message}")


def _load(model: Model) -> None:
    note(f"Loading {model.name}")
    started = time.monotonic()
    loaded = load(model)
    note(
        f"Ready in {time.monotonic() - started:.1f} s: {loaded.device}, "
        f"{loaded.precision}, {count(loaded.engine.num_slots, 'slot')}"
    )


def _list(call: Call, plan: Plan, database: Database) -> tuple[str, bool]:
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


def _work(call: Call, database: Database, batch_id: str, model: Model) -> float:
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
