"""List batches in the background. A listing that breaks off goes on from its last chunk."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from speechmill.errors import ErrorCode, JobError
from speechmill.logs import log
from speechmill.places.storage import Storage
from speechmill.settings import Settings
from speechmill.store.batches.control import CHUNK_SIZE
from speechmill.store.batches.entries import Entry
from speechmill.store.batches.listings import Listing, Listings
from speechmill.store.database import OUTAGES, Database
from speechmill.store.jobs.transitions import LeaseLostError
from speechmill_worker.scheduler.listing.origins import Entries
from speechmill_worker.scheduler.listing.triage import Triage

_MAX_AT_ONCE = 4
_FLUSH_SECONDS = 1.0


class Lister:
    def __init__(
        self, listings: Listings, database: Database, storage: Storage, settings: Settings
    ) -> None:
        self._database = database
        self._listings = listings
        self._storage = storage
        self._settings = settings
        self._flushed_at: dict[tuple[str, int], tuple[Listing, float]] = {}
        self._renewed_at = 0.0

    def start_due(self) -> None:
        """Also keeps the leases of listings that wait for a slow disk or server."""
        now, under_way = time.monotonic(), list(self._flushed_at.values())
        if now - self._renewed_at > self._settings.lease_seconds / 4:
            self._renewed_at = now
            for claim, flushed_at in under_way:
                with suppress(LeaseLostError):
                    if now - flushed_at < self._settings.stall_seconds:
                        self._listings.renew(claim)
                    else:
                        message = f"the listing made no progress for {now - flushed_at:.0f} s"
                        self._flushed_at.pop((claim.batch_id, claim.number), None)
                        self._listings.fail(claim, JobError(ErrorCode.STALLED, message))
        while len(self._flushed_at) < _MAX_AT_ONCE and (due := self._listings.claim()):
            self._note_progress(due)
            threading.Thread(target=self.run, args=[due], daemon=True).start()

    def _note_progress(self, claim: Listing) -> None:
        self._flushed_at[claim.batch_id, claim.number] = claim, time.monotonic()

    def run(self, claim: Listing) -> None:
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
            finally:
                self._flushed_at.pop((claim.batch_id, claim.number), None)

    def _list(self, claim: Listing) -> None:
        chunk: list[Entry] = []
        cursor, flushed_at = claim.cursor, time.monotonic()
        writing: Future[None] | None = None

        def flush() -> Future[None]:
            """The database takes one chunk while the next is read."""
            nonlocal chunk, flushed_at, writing
            judged = triage.judge(chunk)
            if writing:
                writing.result()
            writing = writer.submit(self._listings.add, claim, judged, cursor)
            chunk, flushed_at = [], time.monotonic()
            self._note_progress(claim)
            return writing

        def tick() -> None:
            if len(chunk) >= CHUNK_SIZE or time.monotonic() - flushed_at > _FLUSH_SECONDS:
                flush()

        places = self._storage.places.within(claim.roots)
        entries = Entries(claim, places, self._storage.folders, self._settings.max_manifest_rows)
        triage = Triage(claim, places, self._database, lambda: self._note_progress(claim))
        with ThreadPoolExecutor(1) as writer:
            for entry, reached in entries.after(claim.cursor, tick):
                if entry:
                    chunk.append(entry)
                cursor = reached
                tick()
            flush().result()
        self._listings.finish(claim)
