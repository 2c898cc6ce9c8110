"""Decide for each listed file whether it is work, is done already, or is not media."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

from speechmill import locations
from speechmill.errors import CONTENT_FAULTS, NOT_MEDIA, ErrorCode, JobError, OutageError
from speechmill.formats.chapters import playlist_of
from speechmill.outputs.delivery import Delivery
from speechmill.outputs.policy import Requirement
from speechmill.places.base import Tick
from speechmill.places.local import age_seconds
from speechmill.places.places import Places
from speechmill.schemas.responses import JobState
from speechmill.store.batches.entries import Done, Entry
from speechmill.store.batches.listings import Listing
from speechmill.store.database import Database
from speechmill.store.jobs import failures
from speechmill.store.results.ledger import Ledger
from speechmill.store.results.results import Results
from speechmill.transcript.options import digest, less_defaults

_THREADS = 32  # each look at S3 is a request
_NUM_REQUIREMENTS = 1000
ResultT = TypeVar("ResultT")
RequirementOf = Callable[
    [dict[str, Any]], Requirement | None
]  # of options; None if they cannot be met


class Triage:
    """A command and a schedule pass over what is done, or has failed for good.

    A plain batch gives every recording a job, whose worker asks the ledger in the same way.
    """

    def __init__(
        self,
        listing: Listing,
        places: Places,
        database: Database | None,
        tick: Tick = lambda: None,
        requirement_of: RequirementOf | None = None,
    ) -> None:
        """Without a database nothing is done. `requirement_of` may know more than the listing."""
        self._listing, self._places, self._database, self._tick = listing, places, database, tick
        self._is_repeated = listing.is_command or bool(listing.schedule_id)
        self._checks_outputs = not listing.follows_a_run
        self._files = listing.policy.files(listing.origin.formats)
        self._requirement_of = requirement_of or listing.requirement
        self._requirement = lru_cache(_NUM_REQUIREMENTS)(self._merged_requirement)

    def judge(self, entries: Sequence[Entry]) -> list[Entry]:
        if self._listing.origin.manifest and self._is_repeated:
            entries = self._each(self._versioned, entries, (e.source for e in entries))
        if self._database and self._is_repeated:
            entries = self._with_done(self._database, entries)
        if self._database and not self._listing.policy.is_redo:
            entries = self._with_failures(self._database, entries)
        return [entry if entry.is_known else self._settled(entry) for entry in entries]

    def _merged_requirement(self, own: str) -> Requirement | None:
        merged = self._listing.options | json.loads(own)
        return self._requirement_of(less_defaults(self._listing.kind, merged))

    def _versioned(self, entry: Entry) -> Entry:
        """A manifest does not say whether its sources have changed."""
        if entry.error:  # a bad row is told again when its fault is another
            return entry._replace(source_version=digest(entry.error.message))
        if entry.text is not None or entry.state != JobState.QUEUED:
            return entry
        try:
            return entry._replace(source_version=self._places.version(entry.source) or "")
        except JobError as error:
            if error.may_pass:
                raise
            return entry._replace(state=JobState.FAILED, error=error)

    def _with_done(self, database: Database, entries: Sequence[Entry]) -> list[Entry]:
        held = Ledger(database).find(
            [e.destination_key for e in entries if e.state == JobState.QUEUED]
        )
        done = [e for e in entries if (d := held.get(e.destination_key)) and self._is_done(e, d)]
        keys = {entry.destination_key for entry in done}
        # A kept output is always looked for, since moving it away is how a user asks for ours.
        watched = [e for e in done if self._checks_outputs or held[e.destination_key].kept]
        missing = self._each(
            lambda e: None if self._has_outputs(e, held[e.destination_key]) else e.destination_key,
            watched,
            (entry.destination or "" for entry in watched),
        )
        keys.difference_update(missing)
        results = {}
        if self._listing.is_command:  # whose batch has a job for each file, done or not
            results = Results(database).find([held[key].result_key for key in keys])
            keys = {key for key in keys if held[key].result_key in results}

        def judged(entry: Entry) -> Entry:
            if not (delivery := held.get(entry.destination_key)):
                return entry
            if entry.destination_key not in keys:
                return entry._replace(delivery=delivery)
            row = results.get(delivery.result_key)
            facts = row and (row.audio_seconds, row.warnings, row.doubt, row.document_id)
            made = Done(delivery.result_key, list(delivery.kept), *facts) if facts else None
            return entry._replace(
                state=JobState.SUCCEEDED,
                is_known=True,
                delivery=delivery,
                done=made,
                destination=entry.destination and delivery.place(entry.destination),
            )

        return list(map(judged, entries))

    def _is_done(self, entry: Entry, held: Delivery) -> bool:
        listing = self._listing
        # Only a download would tell the version of what is on the web.
        is_unchanged = held.source_version == entry.source_version or (
            locations.is_web(entry.source) and not listing.is_command
        )
        return (
            is_unchanged
            and held.drafts is None
            and held.source in (entry.source, "")
            and held.manifest in (listing.origin.manifest, "")
            and not (listing.policy.overwrite and (held.kept or self._checks_outputs))
            and (not entry.destination or all(name in held.files for name in self._files))
            and (
                requirement := self._requirement(
                    json.dumps(entry.options) if entry.options else "{}"
                )
            )
            is not None
            and requirement.is_met_by(held)
            and requirement.extras(held) == held.extras
        )

    def _has_outputs(self, entry: Entry, held: Delivery) -> bool:
        chapters = (name for name in held.files if playlist_of(name) in self._files)
        names = {*held.kept, *((*self._files, *chapters) if self._checks_outputs else ())}
        try:
            return not entry.destination or all(
                self._places.exists(f"{held.place(entry.destination)}.{n}") for n in names
            )
        except JobError as error:  # a bucket may allow writing and not looking
            return error.code == ErrorCode.PERMISSION_DENIED

    def _with_failures(self, database: Database, entries: Sequence[Entry]) -> list[Entry]:
        listing = self._listing
        keys = [
            failures.failure_key(listing.kind, entry.source, entry.source_version)
            if entry.state in (JobState.QUEUED, JobState.FAILED)
            and (self._is_repeated or entry.is_optional)
            else ""
            for entry in entries
        ]
        found = failures.find(database, list(filter(None, keys))) if any(keys) else {}

        def judged(entry: Entry, key: str) -> Entry:
            if not (row := found.get(key)):
                return entry
            error = JobError(code := ErrorCode(row.error_code), row.error_message)
            if entry.is_optional and code in NOT_MEDIA:
                return entry._replace(state=JobState.SKIPPED)
            is_final = (
                listing.is_command and code in CONTENT_FAULTS and not locations.is_web(entry.source)
            )
            is_asked_anew = (
                code in failures.OF_THE_REQUEST
                and row.request_key != listing.request_key(entry.options)
            )
            if (listing.follows_a_run or is_final) and not is_asked_anew:
                return entry._replace(state=JobState.FAILED, error=error, is_known=True)
            return entry

        return list(map(judged, entries, keys))

    def _settled(self, entry: Entry) -> Entry:
        """An object's content is left to its job, and it appears only when it is whole."""
        if entry.state == JobState.QUEUED and locations.is_local(entry.source):
            entry = self._probed(entry) if entry.is_optional else entry
            # A file that was just written waits, so that its job can see whether it still grows.
            quiet = self._listing.quiet_seconds
            if (
                quiet
                and entry.source_version
                and (left := quiet - age_seconds(entry.source_version)) > 0
            ):
                entry = entry._replace(wait_seconds=min(left, quiet))
        if (
            entry.state == JobState.SKIPPED and entry.is_optional
        ):  # only work has a place to clash at
            return entry._replace(destination_key=digest(entry.state, entry.source))
        return entry

    def _probed(self, entry: Entry) -> Entry:
        from speechmill_worker.audio.decode.container import holds_audio  # FFmpeg is slow to import

        self._tick()
        try:
            if holds_audio(locations.to_path(entry.source)):
                return entry._replace(is_optional=False)
        except OSError as error:
            if isinstance(fault := JobError.from_read(error), OutageError):
                raise fault from error
            return entry._replace(state=JobState.FAILED, error=fault)
        reason = JobError(ErrorCode.NOT_AUDIO, "not audio or video in a known format")
        return entry._replace(state=JobState.SKIPPED, error=reason)

    def _each(
        self, look: Callable[[Entry], ResultT], entries: Sequence[Entry], uris: Iterable[str]
    ) -> list[ResultT]:
        found = []
        with ThreadPoolExecutor(_THREADS) as pool:
            for result in (pool.map if any(map(locations.is_s3, uris)) else map)(look, entries):
                self._tick()
                found.append(result)
        return found
