"""What a schedule's run must learn of its files before the ledger can tell which are new."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from speechmill import locations
from speechmill.errors import PASSING_FAULTS, JobError
from speechmill.places.base import Tick
from speechmill.places.local import age_seconds
from speechmill.places.places import Places
from speechmill.recipe import digest
from speechmill.schemas import JobState
from speechmill.store.entries import Entry
from speechmill.store.ledger import Run
from speechmill.store.listings import Listings

_THREADS = 32  # each look at S3 is a request
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Rescan:
    run: Run
    places: Places
    listings: Listings
    tick: Tick

    def with_versions(self, rows: Sequence[Entry]) -> list[Entry]:
        """A manifest does not say whether its sources have changed."""
        return list(self._each(self._versioned, rows))

    def with_waits(self, entries: Sequence[Entry]) -> list[Entry]:
        """A file that was just written waits, so that its job can see whether it still grows."""
        quiet = self.run.quiet_seconds
        return [
            replace(entry, wait_seconds=min(left, quiet))
            if entry.state == JobState.QUEUED
            and entry.source_version
            and locations.is_local(entry.source)  # an object appears only when it is whole
            and (left := quiet - age_seconds(entry.source_version)) > 0
            else entry
            for entry in entries
        ]

    def adopted(self, entries: Sequence[Entry]) -> dict[str, str]:
        """A first run takes over what a batch or a command did, where the outputs still are."""
        done = self.listings.done_elsewhere(self.run, entries) if self.run.is_first else {}
        theirs = [entry for entry in entries if entry.destination_key in done]
        return {
            entry.destination_key: done[entry.destination_key]
            for entry, is_there in zip(theirs, self._each(self._has_outputs, theirs), strict=True)
            if is_there
        }

    def _has_outputs(self, entry: Entry) -> bool:
        try:
            return all(self.places.exists(f"{entry.destination}.{f}") for f in self.run.formats)
        except JobError:  # its job will say why
            return False

    def _versioned(self, entry: Entry) -> Entry:
        if entry.error:  # a bad row is told again when its fault is another
            return replace(entry, source_version=digest(entry.error.message))
        if entry.text is not None:
            return entry
        try:
            return replace(entry, source_version=self.places.version(entry.source) or "")
        except JobError as error:
            if error.code in PASSING_FAULTS:
                raise
            return replace(entry, state=JobState.FAILED, error=error)

    def _each(
        self, look: Callable[[Entry], ResultT], entries: Sequence[Entry]
    ) -> Iterator[ResultT]:
        with ThreadPoolExecutor(_THREADS) as pool:
            for result in pool.map(look, entries):
                self.tick()
                yield result
