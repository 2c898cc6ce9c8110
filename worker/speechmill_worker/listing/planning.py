"""Decide for each of a command's files whether it is work, is done already, or is not media."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

from speechmill import locations
from speechmill.errors import ErrorCode, JobError, UsageError
from speechmill.locations import display
from speechmill.places.places import Places
from speechmill.recipe import Kind, Recipe, digest, kind_of
from speechmill.schemas import JobState
from speechmill.store.batches import Origin
from speechmill.store.entries import Entry
from speechmill.store.results import Results
from speechmill_models.errors import ModelError, RequestError
from speechmill_worker.audio.container import holds_audio
from speechmill_worker.listing import names
from speechmill_worker.listing.origins import Entries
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
    rows: Iterator[Entry] | None = None  # of a manifest, in place of the sources

    def entries(self, results: Results | None) -> Iterator[list[Entry]]:
        """Yield the entries in chunks. Without a store, nothing counts as done."""
        entries = self.rows or map(self._entry, self._found())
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
                    if not names.is_output(found.uri, self.output, self.sources, self._kind):
                        yield found
            except JobError as error:
                raise UsageError(error.message) from error

    @property
    def _kind(self) -> Kind:
        return kind_of(self.recipe.options)

    def _is_text(self, found: Found) -> bool:
        """A file that was named by itself is meant to be read, whatever it is called."""
        return found.is_regular and (names.says_text(found.name) or found.uri in self.sources)

    def _entry(self, found: Found) -> Entry:
        state, error, is_optional = JobState.FAILED, found.error, False
        if error is None:
            try:
                is_media = self._is_text(found) if self._kind == "synthesize" else _is_media(found)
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


def manifest_rows(
    plan: Plan, manifest: str, max_rows: int, recipe_of: Callable[[dict[str, Any]], Recipe]
) -> Iterator[Entry]:
    """A row that cannot be done is an entry that has failed. `recipe_of` takes its own options."""
    origin = Origin(None, manifest, plan.output, plan.formats, [[], []])
    rows = Entries(plan.places, origin, (), max_rows, kind_of(plan.recipe.options))
    taken: dict[str, str] = {}  # the results, by where they go

    @lru_cache(_CHUNK_SIZE)
    def recipe_or_fault(options: tuple[tuple[str, Any], ...]) -> Recipe | JobError:
        try:
            return recipe_of(dict(options))
        except (JobError, ModelError, RequestError) as error:
            return JobError(ErrorCode.INVALID_OPTIONS, str(error))

    try:
        for entry, (_, number) in rows.after(None, lambda: None):
            if not entry:
                continue
            found = entry.error or recipe_or_fault(tuple((entry.options or {}).items()))
            if isinstance(found, Recipe):
                version = entry.source_version or plan.places.version(entry.source) or ""
                key = found.result_key(entry.source, version)
                if entry.destination_key not in taken:
                    taken[entry.destination_key] = key
                    yield replace(entry, source_version=version, result_key=key)
                    continue
                if taken[entry.destination_key] == key:
                    continue
                found = JobError(
                    ErrorCode.INVALID_ROW, "it would overwrite an earlier row's outputs"
                )
            key = digest(number, entry.source, found.message)
            yield replace(entry, state=JobState.FAILED, error=found, destination_key=key)
    except JobError as error:
        raise UsageError(error.message) from error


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
