"""`speechmill transcribe`: list the sources into a batch, work it off here, and sum up."""

import threading
import time

from speechmill.errors import UsageError
from speechmill.store.batches import Batches
from speechmill.store.database import Database
from speechmill.store.results import Results
from speechmill.store.tables import UNFINISHED, JobState
from speechmill.transcript import Transcript
from speechmill_cli.arguments import Call
from speechmill_cli.exits import FAILED, RunError
from speechmill_cli.progress import ProgressDisplay
from speechmill_cli.report import write_report
from speechmill_cli.store import open_store
from speechmill_cli.summary import print_summary
from speechmill_cli.terminal import count, note
from speechmill_models import checkpoint as checkpoints
from speechmill_worker.embedded import EmbeddedWorker, WorkerError
from speechmill_worker.leases import Lease
from speechmill_worker.planning import Plan
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.recognizer import Recognizer

_POLL_SECONDS = 0.2
_LISTING_NOTE_SECONDS = 10
_RENDER_THREADS = 4


def transcribe(call: Call) -> int:
    with open_store(call.settings) as database:
        if checkpoints.find_local(call.model) is None:
            note(f"Downloading {call.model}")
        checkpoint = checkpoints.find(call.model)
        batches = Batches(database)
        batch_id, to_transcribe = _list(call, call.plan(checkpoint), database)
        before = batches.progress(batch_id)
        counts = before.counts
        if sum(counts.values()) == counts[JobState.SKIPPED] and call.sources[0].is_file():
            raise UsageError(f"nothing to transcribe: {call.sources[0]} is not audio or video")

        seconds = 0.0
        try:
            if batches.is_unfinished(batch_id):
                model = _Model(call, checkpoint, Results(database))
                seconds = _work(call, database, batch_id, model, to_transcribe)
            batches.close(batch_id)
        finally:
            if call.report:
                write_report(call.report, batches.outcomes(batch_id))
        after = batches.progress(batch_id)
        print_summary(before, after, seconds, batches.outcomes(batch_id), call.output)
        left = (JobState.FAILED, *UNFINISHED)  # another command may have listed more by now
        return FAILED if any(after.counts[state] for state in left) else 0


class _Model:
    """Loads the model when a job first needs it. Rendering another format never does."""

    def __init__(self, call: Call, checkpoint: checkpoints.Checkpoint, results: Results) -> None:
        self._settings = call.settings
        self._checkpoint = checkpoint
        self._results = results
        self._recognizer: Recognizer | None = None
        self._loading = threading.Lock()

    def load(self) -> Recognizer:
        with self._loading:
            if self._recognizer is None:
                note(f"Loading {self._checkpoint.name}")
                started, settings = time.monotonic(), self._settings
                try:
                    loaded = Recognizer(
                        self._checkpoint, settings.device, settings.precision, settings.slots
                    )
                except (RuntimeError, OSError, MemoryError, FloatingPointError) as error:
                    raise RunError(f"cannot run {self._checkpoint.name}: {error}") from error
                note(
                    f"Ready in {time.monotonic() - started:.1f} s: {loaded.device}, "
                    f"{loaded.precision}, {count(loaded.engine.num_slots, 'slot')}"
                )
                self._recognizer = loaded
            return self._recognizer

    def transcribe(self, lease: Lease) -> Transcript:
        max_seconds = self._settings.max_audio_hours * 3600
        return Pipeline(lease, self.load(), self._results, max_seconds).run()

    def check(self) -> None:
        if self._recognizer and (reason := self._recognizer.engine.failure):
            raise WorkerError(f"the device failed: {reason}")

    def close(self) -> None:
        if self._recognizer:
            self._recognizer.engine.close()


def _list(call: Call, plan: Plan, database: Database) -> tuple[str, bool]:
    """Return the batch, and whether any of its jobs needs the model."""
    batches = Batches(database)
    listing = batches.begin_listing(call.key(plan.recipe), plan.recipe, plan.formats)
    needs_model, num_files, noted_at = False, 0, time.monotonic()
    for chunk in plan.entries(Results(database)):
        unfinished = batches.add(listing, chunk)
        needs_model |= any(entry.result is None for entry in unfinished)
        num_files += len(chunk)
        if time.monotonic() - noted_at > _LISTING_NOTE_SECONDS:
            note(f"Listing: {count(num_files, 'file')} so far")
            noted_at = time.monotonic()
    batches.end_listing(listing)
    return listing.batch_id, needs_model


def _work(call: Call, database: Database, batch_id: str, model: _Model, needs_model: bool) -> float:
    """Run the batch to its end. Returns the seconds that took, without the model's loading."""
    batches = Batches(database)
    num_threads = model.load().max_windows if needs_model else _RENDER_THREADS
    started = time.monotonic()
    with ProgressDisplay(lambda: batches.progress(batch_id)) as display:
        worker = EmbeddedWorker(call.settings, database, batch_id, num_threads, model.transcribe)
        try:
            while batches.is_unfinished(batch_id):
                worker.check()
                model.check()
                display.refresh()
                time.sleep(_POLL_SECONDS)
        except WorkerError as error:
            raise RunError(str(error)) from error
        finally:
            worker.stop()
    seconds = time.monotonic() - started
    model.close()
    return seconds
