"""Remove all that is stored of some sources."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Row, Select, delete, exists, func, or_, select, update

from speechmill import locations
from speechmill.errors import JobError
from speechmill.outputs.delivery import UNRECORDED, Delivery
from speechmill.outputs.files import Outputs
from speechmill.places.places import Places
from speechmill.places.storage import Storage
from speechmill.schemas.forget import Forgotten
from speechmill.store.database import Database
from speechmill.store.results import trash
from speechmill.store.results.ledger import DELIVERY, delivery_of
from speechmill.store.results.results import Results
from speechmill.store.results.sources import source_key
from speechmill.store.tables import batches, failures, jobs, ledger, results, skips

_CHUNK_SIZE = 500
_MAX_NAMED = 100
_THREADS = 16  # each look at S3 is a request
_JOBS = select(
    *jobs.c["id", "batch_id", "source", "source_version", "source_key", "destination_key"],
    *jobs.c["attempt", "destination"],
    *results.c["result_key", "content_hash"],
    *batches.c["formats", "policy"],
).select_from(jobs.outerjoin(results, results.c.result_key == jobs.c.result_key).outerjoin(batches))
_ENTRIES = select(*DELIVERY, ledger.c.destination_key, ledger.c.destination)
ItemT = TypeVar("ItemT")


def parse_source(text: str, *, may_be_relative: bool = True) -> str:
    """Also takes what reports show for uploads and texts, and a hash. Raises ValueError."""
    kind, _, name = text.partition(":")
    if kind == "upload" and name:
        return locations.upload(name)
    if kind == "text" and name:
        return f"{locations.of_display(text)}#"
    if kind == "sha256" and len(name) == 64:
        return text.lower()
    if not (may_be_relative or text.startswith("/") or locations.has_scheme(text)):
        raise ValueError(f"{text!r} is neither an absolute path on the server nor a URL")
    return locations.parse(text)


class Forgetting:
    """The named sources, and their recordings wherever those were before or were uploaded."""

    def __init__(
        self, database: Database, storage: Storage, places: Places, sources: Collection[str]
    ) -> None:
        """`sources` come from `parse_source`. `places` confines which outputs may be deleted."""
        self._database, self._storage, self._places = database, storage, places
        self._sources, self._results = sources, Results(database)
        self._is_gone = cache(places.is_gone)
        self.hashes = {text.removeprefix("sha256:") for text in sources if text[:7] == "sha256:"}
        named = self._rows(
            _ENTRIES.where(self._names(ledger.c.source) | ledger.c.manifest.in_(sources))
        )
        self.hashes |= {entry.content_hash for entry in named if entry.content_hash}
        self._jobs = self._find_jobs()
        self._jobs_at = defaultdict[str, list[Row[Any]]](list)
        for job in self._jobs.values():
            self._jobs_at[job.destination_key].append(job)
        self._entries = {entry.destination_key: entry for entry in [*named, *self._other_entries()]}

    @property
    def sources(self) -> set[str]:
        return {row.source for row in (*self._jobs.values(), *self._entries.values()) if row.source}

    @property
    def were_sent(self) -> bool:
        """Whether a command had a server do some of them."""
        return any((job.policy or {}).get("is_remote") for job in self._jobs.values())

    def _find_jobs(self) -> dict[str, Row[Any]]:
        manifests = select(batches.c.id).where(batches.c.manifest.in_(self._sources))
        is_row = jobs.c.batch_id.in_(manifests) & jobs.c.text.is_not(None)
        named = self._rows(_JOBS.where(self._names(jobs.c.source) | is_row))
        self.hashes |= {job.content_hash for job in named if job.content_hash}
        keys = {source_key(job.source, job.source_version) for job in named}
        before = [
            job
            for job in self._among(_JOBS, results.c.content_hash, self.hashes)
            if job.source_key in keys or self._is_gone(job.source)
        ]
        with self._database.read() as connection:  # also those that have no result
            rows = connection.execute(_JOBS.where(jobs.c.source.startswith("upload://")))
            uploads = [job for job in rows if job.source_version in self.hashes]
        return {job.id: job for job in (*named, *before, *uploads)}

    def _other_entries(self) -> list[Row[Any]]:
        """The recordings' earlier places, and those of jobs that have not succeeded."""
        key, theirs = (
            ledger.c.destination_key,
            {(j.source, j.content_hash) for j in self._jobs.values()},
        )
        places = {job.destination_key for job in self._jobs.values()}
        with self._database.read() as connection:
            keys = [
                place
                for place, source, content_hash in connection.execute(
                    select(key, ledger.c.source, ledger.c.content_hash)
                )
                if (not source and place in places)
                or (
                    source
                    and content_hash in self.hashes
                    and ((source, content_hash) in theirs or self._is_gone(source))
                )
            ]
        return self._among(_ENTRIES, key, keys)

    def run(self, *, outputs: bool, remove: bool) -> Forgotten:
        """Without `remove` it only counts. One that is cut short can be repeated."""
        own, kept = 0, list[str]()
        with ThreadPoolExecutor(_THREADS) as pool:
            for some in _chunks([e for e in self._entries.values() if outputs and e.destination]):
                for count, left in pool.map(self._delete_outputs, some, [remove] * len(some)):
                    own += count
                    kept += left[: _MAX_NAMED - len(kept)]
        sources = sorted(set(map(locations.display, self.sources)))
        keys = {job.result_key for job in self._jobs.values() if job.result_key}
        sharing = self._among(select(jobs.c.id, jobs.c.result_key), jobs.c.result_key, keys)
        told = Forgotten(
            removed=remove,
            files=len(sources),
            sources=sources[:_MAX_NAMED],
            jobs=len(self._jobs),
            transcripts=len(keys - {job.result_key for job in sharing if job.id not in self._jobs}),
            uploads=sum(locations.is_upload(job.source) for job in self._jobs.values()),
            outputs=own,
            outputs_kept=kept,
        )
        if remove:
            self._remove()
        return told

    def _delete_outputs(self, entry: Row[Any], remove: bool) -> tuple[int, list[str]]:
        """How many are unchanged, and the others."""
        outputs, here = (
            Outputs(self._places, entry.destination),
            self._jobs_at[entry.destination_key],
        )
        recorded = delivery_of(entry)
        for job in here if not recorded else ():  # which ended between two of its files
            made = job.source, job.source_version, job.content_hash, "", job.result_key or ""
            recorded = Delivery(*made, {}, files=dict.fromkeys(job.formats or ["json"], UNRECORDED))
        if not recorded:
            return 0, []
        try:
            stored = self._results.unrecorded(self._storage, recorded)
            held = outputs.delivery(recorded, stored) or recorded
            there = list(filter(outputs.is_there, held.files))
            is_theirs = held.content_hash == recorded.content_hash
            own = [name for name in there if is_theirs and outputs.is_own(name, held)]
        except JobError as error:
            if error.may_pass:
                raise
            there, own = list(recorded.files), []
        if remove:
            outputs.delete(own)
        return len(own), [locations.display(outputs.uri(n)) for n in there if n not in own]

    def _remove(self) -> None:
        database = self._database
        for job in self._jobs.values():
            with suppress(JobError):  # what a kill left half written
                writers = (f"{job.id}-{n}" for n in range(1, job.attempt + 1) if job.destination)
                Outputs(self._places, job.destination or "").delete_drafts(writers)
        for ids in _chunks(self._jobs):
            owners = batches.c.id.in_({self._jobs[job_id].batch_id for job_id in ids} - {None})
            with database.write() as connection:
                counted = update(batches).where(owners, batches.c.command_key.is_(None))
                connection.execute(counted.values(count_after=0.0))
                rows = connection.execute(select(jobs).where(jobs.c.id.in_(ids)).with_for_update())
                trash.delete_jobs(database, connection, rows.all())
        # A corrected transcript outlives its jobs, and so did some of schema 0004.
        unowned = select(results.c.result_key).where(
            ~exists().where(jobs.c.result_key == results.c.result_key)
        )
        for hashes in _chunks(self.hashes):
            with database.write() as connection:
                is_unowned = ~exists().where(jobs.c.result_key == results.c.result_key)
                trash.give_up(connection, results.c.content_hash.in_(hashes), is_unowned)
        for keys in _chunks([row.result_key for row in self._rows(unowned)]):
            with database.write() as connection:
                trash.drop_unused(database, connection, keys)
        for keys in _chunks(self._entries):
            with database.write() as connection:
                connection.execute(delete(ledger).where(ledger.c.destination_key.in_(keys)))
        with database.write() as connection:
            connection.execute(delete(failures).where(self._names(failures.c.source)))
            connection.execute(delete(skips).where(self._names(skips.c.source)))
        database.scrub()
        trash.Trash(database, self._storage).empty()

    def _names(self, column: ColumnElement[str]) -> ColumnElement[bool]:
        """Not LIKE, which on SQLite takes a capital letter for a small one."""
        by_length = defaultdict(list)
        for source in self._sources:
            prefix = source if locations.is_text(source) else locations.as_folder(source)
            by_length[len(prefix)].append(prefix)
        under = (func.substr(column, 1, length).in_(some) for length, some in by_length.items())
        return or_(column.in_(self._sources), *under)

    def _rows(self, query: Select[Any]) -> list[Row[Any]]:
        with self._database.read() as connection:
            return list(connection.execute(query))

    def _among(
        self, query: Select[Any], column: ColumnElement[str], keys: Collection[str]
    ) -> list[Row[Any]]:
        return [row for some in _chunks(keys) for row in self._rows(query.where(column.in_(some)))]


def _chunks(items: Collection[ItemT]) -> Iterator[Sequence[ItemT]]:
    ahead = iter(items)
    while some := list(islice(ahead, _CHUNK_SIZE)):
        yield some
