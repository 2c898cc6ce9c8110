"""The service's periodic tasks. Every API replica runs them; any number may at once."""

import time

from speechmill.places.storage import Storage
from speechmill.settings import Settings
from speechmill.store.access.audit import Audit
from speechmill.store.activity import Activity
from speechmill.store.batches.counts import BatchCounts
from speechmill.store.batches.listings import Listings
from speechmill.store.batches.outbox import Outbox
from speechmill.store.batches.runs import Runs
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.results.trash import Trash
from speechmill_worker.periodic import PeriodicTask, Reaper
from speechmill_worker.scheduler.listing.lister import Lister
from speechmill_worker.scheduler.webhooks import Sender

_QUICK_SECONDS = 0.2
_CLOCK_SECONDS = 0.5
_SLOW_SECONDS = 60
_SCRUB_SECONDS, _SCRUB_REST = 2, 20  # it keeps writers waiting, so it rests that many times as long


def start_scheduler(
    settings: Settings, database: Database, storage: Storage, default_model: str
) -> list[PeriodicTask]:
    listings = Listings(database, settings.lease_seconds, settings.max_tries)
    lister = Lister(listings, database, storage, settings)
    sender = Sender(Outbox(database), settings)
    batch_counts, trash = BatchCounts(database), Trash(database, storage)
    runs = Runs(database, settings, default_model)
    retention_seconds = (settings.retention_days or 0) * 86_400
    scrub_after = 0.0

    def tidy(_now: float) -> None:
        if retention_seconds:
            trash.expire(retention_seconds)
        Activity(database).forget_old()
        Audit(database).expire(settings.audit_days * 86_400)
        trash.empty()

    def scrub(now: float) -> None:
        nonlocal scrub_after
        if now >= scrub_after:
            started = time.monotonic()
            trash.scrub()
            scrub_after = now + _SCRUB_REST * (time.monotonic() - started)

    return [
        PeriodicTask("scrub", _SCRUB_SECONDS, scrub),
        PeriodicTask("schedules", _CLOCK_SECONDS, lambda _now: runs.keep_time()),
        PeriodicTask("list", _QUICK_SECONDS, lambda _now: lister.start_due()),
        PeriodicTask("count", _QUICK_SECONDS, lambda _now: batch_counts.settle_due()),
        PeriodicTask("webhooks", _QUICK_SECONDS, lambda _now: sender.send_due()),
        PeriodicTask(
            "reap", settings.lease_seconds / 6, Reaper(Jobs(database), settings.lease_seconds)
        ),
        PeriodicTask("tidy", min(_SLOW_SECONDS, max(1, retention_seconds or _SLOW_SECONDS)), tidy),
    ]
