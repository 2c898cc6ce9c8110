"""List batches in the background. A listing that breaks off goes on from its last chunk."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from speechmill.errors import ErrorCode, JobError
from speechmill.logs import log
from speechmill.storage import Storage
from speechmill.store.batches import CHUNK_SIZE
from speechmill.store.database import OUTAGES
from speechmill.store.entries import Entry
from speechmill.store.jobs import LeaseLostError
from speechmill.store.listings import ListingClaim, Listings
from speechmill_worker.listing.origins import Entries

_MAX_AT_ONCE = 4
_FLUSH_SECONDS = 1.0


class Lister:
    def __init__(self, listings: Listings, storage: Storage, max_rows: int) -> None:
        self._listings = listings
        self._storage = storage
        self._max_rows = max_rows
        self._threads: list[threading.Thread] = []

    def start_due(self) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        while len(self._threads) < _MAX_AT_ONCE and (claim := self._listings.claim()):
            self._threads.append(threading.Thread(target=self.run, args=[claim], daemon=True))
            self._threads[-1].start()

    def run(self, claim: ListingClaim) -> None:
        # After an outage the lease runs out, and the listing is claimed again.
        with suppress(LeaseLostError, *OUTAGES):
            try:
                self._list(claim)
                log("batch_listed", batch_id=claim.batch_id)
            except (LeaseLostError, *OUTAGES):
                raise
            except JobError as error:
                log("listing_failed", logging.WARNING, batch_id=claim.batch_id, error=error.message)
                self._listings.fail(claim, error)
            except Exception as error:
                log("listing_crashed", logging.ERROR, error, batch_id=claim.batch_id)
                self._listings.fail(claim, JobError(ErrorCode.INTERNAL, repr(error)))

    def _list(self, claim: ListingClaim) -> None:
        chunk: list[Entry] = []
        cursor, flushed_at = claim.cursor, time.monotonic()
        period = min(_FLUSH_SECONDS, self._listings.lease_seconds / 4)
        writing: Future[None] | None = None

        def flush() -> Future[None]:
            """The database takes one chunk while the next is read."""
            nonlocal chunk, flushed_at, writing
            if writing:
                writing.result()
            writing = writer.submit(self._listings.add, claim, chunk, cursor)
            chunk, flushed_at = [], time.monotonic()
            return writing

        def tick() -> None:
            if len(chunk) >= CHUNK_SIZE or time.monotonic() - flushed_at > period:
                flush()

        places = self._storage.places.within(claim.roots)
        entries = Entries(places, claim.origin, self._storage.folders, self._max_rows)
        with ThreadPoolExecutor(1) as writer:
            for entry, reached in entries.after(claim.cursor, tick):
                if entry:
                    chunk.append(entry)
                cursor = reached
                tick()
            flush().result()
        self._listings.finish(claim)
