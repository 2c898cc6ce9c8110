"""`transcribe` and `synthesize`: list the sources into a batch, work it off here, and sum up."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from speechmill import locations
from speechmill.errors import ApiError, JobError, UsageError
from speechmill.outputs.files import Outputs
from speechmill.schemas.responses import UNFINISHED, JobState
from speechmill.store.batches.commands import Commands
from speechmill.store.batches.counts import BatchCounts
from speechmill.store.batches.entries import Entry
from speechmill.store.database import Database
from speechmill.store.reader import Reader
from speechmill.store.results.results import Results
from speechmill.store.results.trash import Trash
from speechmill.store.tables import new_id
from speechmill.transcript.options import Options, SpeechOptions, kind_of
from speechmill_cli.exits import FAILED, WRONG_CALLS, RunError
from speechmill_cli.run.arguments import Call
from speechmill_cli.run.listing import listed, refuse_if_misnamed
from speechmill_cli.run.loading import recognizer_of, synthesizer_of
from speechmill_cli.run.report import write_report
from speechmill_cli.store import open_store
from speechmill_cli.terminal.progress import ProgressDisplay
from speechmill_cli.terminal.summary import print_summary
from speechmill_cli.terminal.text import count, note
from speechmill_worker.runtime.worker import Served, Worker, WorkerError

_POLL_SECONDS = 0.1
_LISTING_NOTE_SECONDS, _OUTAGE_NOTE_SECONDS = 10, 60


def run_here(call: Call[Options] | Call[SpeechOptions]) -> int:
    call.check_home()
    with open_store(call.settings) as database:
        find = synthesizer_of if isinstance(call.options, SpeechOptions) else recognizer_of
        model = find(call, Results(database))
        return run(call, database, model, model.is_missed.is_set, model.load, model.check)


def run(
    call: Call[Any],
    database: Database,
    model: Served,
    is_stuck: Callable[[], bool],
    get_ready: Callable[[], None],
    check: Callable[[], object] = lambda: None,
) -> int:
    """Whenever the model `is_stuck`, its jobs are handed back until `get_ready` has returned."""
    try:
        return _run(call, database, model, is_stuck, get_ready, check)
    except (*WRONG_CALLS, ApiError) as error:
        Commands(database).fail(call.key(call.submission(model.name)), str(error))
        raise


def _run(
    call: Call[Any],
    database: Database,
    model: Served,
    is_stuck: Callable[[], bool],
    get_ready: Callable[[], None],
    check: Callable[[], object],
) -> int:
    commands, batch_counts, reader = Commands(database), BatchCounts(database), Reader(database)
    batch_id, has_new_files = _list(call, database, model)
    before = batch_counts.progress(batch_id)
    if sum(before.counts.values()) == before.counts[JobState.SKIPPED]:
        refuse_if_misnamed(call, before.counts[JobState.SKIPPED])

    seconds = 0.0
    try:
        while commands.is_unfinished(batch_id):
            _check_buckets(call)
            check()
            if has_new_files or is_stuck():
                get_ready()
            seconds += _work(call, database, batch_id, model, is_stuck)
        commands.close(batch_id)
    finally:
        if call.report:
            write_report(call.storage.places, call.report, reader.report(batch_id))
    with suppress(JobError):  # the next run will
        Trash(database, call.storage).empty()
    Trash(database, call.storage).scrub()
    after = batch_counts.progress(batch_id)
    heard = (
        after.audio_seconds - after.reused_seconds - before.audio_seconds + before.reused_seconds
    )
    num_earlier, lines = before.counts[JobState.SUCCEEDED], reader.report(batch_id)
    num_reused = after.num_reused - before.num_reused
    is_in_vain = print_summary(
        lines, num_earlier, num_reused, heard, seconds, call.output, kind_of(call.options)
    )
    if (num_gone := sum(before.counts.values()) - sum(after.counts.values())) > 0:
        note(f"{count(num_gone, 'file')} left this run midway: forgotten, deleted or gone.")
        return FAILED
    left = (JobState.FAILED, *UNFINISHED)  # another command may have listed more by now
    return FAILED if is_in_vain or any(after.counts[state] for state in left) else 0


def _check_buckets(call: Call[Any]) -> None:
    """Find a mistyped or closed bucket now, not after the first file has been transcribed."""
    try:
        if locations.is_s3(call.settings.storage_root):
            call.storage.check(new_id())
        if locations.is_s3(call.output):
            call.storage.places.s3.check_bucket(call.output)
    except JobError as error:
        raise UsageError(error.message) from error


def _list(call: Call[Any], database: Database, model: Served) -> tuple[str, bool]:
    """Return the batch, and whether it is plain by now that the model is needed."""

    def is_new(entry: Entry) -> bool:
        if entry.state != JobState.QUEUED or entry.delivery or has_results:
            return False
        with suppress(JobError):
            return not Outputs(call.storage.places, entry.destination or "").is_there("json")
        return True

    commands, submission = Commands(database), call.submission(model.name)
    listing = commands.begin_listing(call.key(submission), submission, call.origin)
    has_results = Results(database).has_any()  # one of which may be of the same bytes
    has_new_files, noted_at = False, time.monotonic()
    num_files = num_redone = num_corrected = 0
    for chunk in listed(call, listing, database, model):
        commands.add(listing, chunk)
        has_new_files = has_new_files or any(map(is_new, chunk))
        num_files += len(chunk)
        num_redone += sum(bool(e.done and e.delivery and e.delivery.is_redone) for e in chunk)
        num_corrected += sum(bool(e.done and e.delivery and e.delivery.is_corrected) for e in chunk)
        if time.monotonic() - noted_at > _LISTING_NOTE_SECONDS:
            note(f"Listing: {count(num_files, 'file')} so far")
            noted_at = time.monotonic()
    commands.end_listing(listing)
    if num_corrected:
        files = count(num_corrected, "file")
        note(f"Corrected, and so left as they are without --redo --overwrite: {files}.")
    if num_redone and not call.policy.is_redo:
        note(f"Redone earlier, and so left whatever the options: {count(num_redone, 'file')}.")
    return listing.batch_id, has_new_files


def _work(
    call: Call[Any], database: Database, batch_id: str, model: Served, is_stuck: Callable[[], bool]
) -> float:
    """Returns the seconds that it took."""
    commands, batch_counts, started = Commands(database), BatchCounts(database), time.monotonic()
    with ProgressDisplay(lambda: batch_counts.progress(batch_id)) as display:
        worker = Worker(call.settings, database, call.storage, {model.name: model}, batch_id)
        told_at = looked_at = float("-inf")
        try:
            # Asking the store takes a core from the model.
            while (worker.has_jobs or commands.is_unfinished(batch_id)) and not is_stuck():
                worker.check()
                display.refresh()
                if (now := time.monotonic()) > max(looked_at + 1, told_at + _OUTAGE_NOTE_SECONDS):
                    looked_at = now
                    if outage := commands.outage(batch_id):
                        told_at = now
                        note(f"Waiting: {outage}. The run goes on when that place is back.")
                time.sleep(_POLL_SECONDS)
        except WorkerError as error:
            raise RunError(str(error)) from error
        finally:
            worker.stop()
    return time.monotonic() - started
