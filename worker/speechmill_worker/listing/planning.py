"""Decide for each of a command's files whether it is work, is done already, or is not media."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.locations import display
from speechmill.places.places import Places
from speechmill.recipe import Recipe, digest
from speechmill.schemas import JobState
from speechmill.store.entries import Entry
from speechmill.store.results import Results
from speechmill_worker.audio.container import holds_audio
from speechmill_worker.listing import names
from speechmill_worker.listing.sources import Found, walk

_CHUNK_SIZE = 500
_S3_THREADS = 32


@dataclass(frozen=True)
class Plan:
    places: Places
    sources: Sequence[str]
    output: str
    recipe: Recipe
    formats: Sequence[str]
    ignored: Sequence[str] = ()  # speechmill's own files, which may lie among the sources

    def entries(self, results: Results | None) -> Iterator[list[Entry]]:
        """Yield the entries in chunks. Without a store, nothing counts as done."""
        entries = map(self._entry, self._found())
        checked = _without_clashes(entries) if len(self.sources) > 1 else entries
        while chunk := list(islice(checked, _CHUNK_SIZE)):
            yield self._mark_done(chunk, results) if results else chunk

    def _found(self) -> Iterator[Found]:
        folders = {locations.as_folder(source): source for source in self.sources}
        for folder, source in folders.items():
            above = (folder[: i + 1] for i, c in enumerate(folder[:-1]) if c == "/")
            if not folders.keys().isdisjoint(above):  # a folder that was also named holds it
                continue
            try:
                for found in walk(self.places, source, self.ignored):
                    if not names.is_output(found.uri, self.output, self.sources):
                        yield found
            except JobError as error:
                raise UsageError(error.message) from error

    def _entry(self, found: Found) -> Entry:
        state, error, is_optional = JobState.FAILED, found.error, False
        if error is None:
            try:
                is_media = _is_media(found)
                state = JobState.SKIPPED if is_media is False else JobState.QUEUED
                is_optional = is_media is None
            except OSError as failure:
                error = JobError.from_read(failure)
        destination = locations.join(self.output, found.name)
        is_work = state == JobState.QUEUED  # only work has outputs, so only work can clash
        return Entry(
            source=found.uri,
            source_version=found.version,
            source_bytes=found.size,
            is_optional=is_optional,
            destination=destination,
            destination_key=digest(destination) if is_work else digest(state, found.uri),
            result_key=self.recipe.result_key(found.uri, found.version),
            state=state,
            error=error,
        )

    def _mark_done(self, chunk: list[Entry], results: Results) -> list[Entry]:
        stored = results.find([entry.result_key or "" for entry in chunk])
        deliveries = results.deliveries([entry.destination_key for entry in chunk])

        def marked(entry: Entry) -> Entry:
            if entry.state != JobState.QUEUED or not (result := stored.get(entry.result_key or "")):
                return entry
            delivery = deliveries.get(entry.destination_key)
            done = (
                delivery is not None
                and delivery.result_key == entry.result_key
                and set(self.formats) <= set(delivery.formats)
                and all(self.places.exists(f"{entry.destination}.{name}") for name in self.formats)
            )
            state = JobState.SUCCEEDED if done else JobState.QUEUED
            return replace(entry, state=state, result=result)

        if locations.is_local(self.output):
            return list(map(marked, chunk))
        with ThreadPoolExecutor(_S3_THREADS) as pool:
            return list(pool.map(marked, chunk))


def _is_media(found: Found) -> bool | None:
    """By name or, failing that, by content. None if only a download would tell."""
    if not found.is_regular or names.says_media(found.name):
        return found.is_regular
    if locations.is_local(found.uri):
        return holds_audio(locations.to_path(found.uri))
    return False if names.says_other(found.name) else None


def _without_clashes(entries: Iterator[Entry]) -> Iterator[Entry]:
    sources: dict[str, str] = {}
    for entry in entries:
        first = sources.setdefault(entry.destination_key, entry.source)
        if first != entry.source:
            raise UsageError(
                f"{display(first)} and {display(entry.source)} would both be written to "
                f"{display(entry.destination or '')}.json. Name a folder that holds both, "
                "or give each its own --output."
            )
        yield entry
