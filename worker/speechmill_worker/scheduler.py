"""The service's chores. Every API replica runs them; any number may at once."""

from speechmill.settings import Settings
from speechmill.storage import Storage
from speechmill.store.activity import Activity
from speechmill.store.database import Database
from speechmill.store.doubts import score_earlier
from speechmill.store.indexing import Index
from speechmill.store.jobs import Jobs
from speechmill.store.listings import Listings
from speechmill.store.outbox import Outbox
from speechmill.store.runs import Runs
from speechmill.store.tallies import Tallies
from speechmill.store.trash import Trash
from speechmill_worker.chores import Chore, Reaper
from speechmill_worker.listing.lister import Lister
from speechmill_worker.webhooks import Sender

_QUICK_SECONDS = 0.2
_CLOCK_SECONDS = 0.5
_SLOW_SECONDS = 60


def start_scheduler(
    settings: Settings, database: Database, storage: Storage, default_model: str
) -> list[Chore]:
    listings = Listings(database, settings.lease_seconds, settings.max_tries)
    lister = Lister(listings, database, storage, settings)
    sender = Sender(Outbox(database), settings)
    tallies, trash = Tallies(database), Trash(database, storage)
    runs = Runs(database, settings, default_model)
    index = Index(database)
    retention_seconds = (settings.retention_days or 0) * 86_400

    def tidy(_now: float) -> None:
        if retention_seconds:
            trash.expire(retention_seconds)
        Activity(database).forget_old()
        trash.empty()

    def index_earlier(_now: float) -> None:
        while index.add_earlier(storage):
            pass

    def score(_now: float) -> None:
        while score_earlier(database, storage):
            pass

    return [
        Chore("schedules", _CLOCK_SECONDS, lambda _now: runs.keep_time()),
        Chore("index", _SLOW_SECONDS, index_earlier),
        Chore("score", _SLOW_SECONDS, score),
        Chore("list", _QUICK_SECONDS, lambda _now: lister.start_due()),
        Chore("tally", _QUICK_SECONDS, lambda _now: tallies.settle_due()),
        Chore("webhooks", _QUICK_SECONDS, lambda _now: sender.send_due()),
        Chore("reap", settings.lease_seconds / 6, Reaper(Jobs(database), settings.lease_seconds)),
        Chore("tidy", min(_SLOW_SECONDS, max(1, retention_seconds or _SLOW_SECONDS)), tidy),
    ]
