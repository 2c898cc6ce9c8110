"""Decide for each found file whether it is work, is done already, or is not media."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from speechmill.errors import JobError, UsageError
from speechmill.locations import display
from speechmill.recipe import Recipe, digest
from speechmill.render import RENDERERS
from speechmill.storage import is_draft
from speechmill.store.batches import Entry
from speechmill.store.results import Results
from speechmill.store.tables import JobState
from speechmill_worker.attempt import output_path
from speechmill_worker.audio.container import is_media
from speechmill_worker.sources import Found, walk

_CHUNK_SIZE = 500


@dataclass(frozen=True)
class Plan:
    sources: Sequence[Path]
    output: Path
    recipe: Recipe
    formats: Sequence[str]
    ignored: Sequence[Path] = ()  # speechmill's own files, which may lie among the sources

    def entries(self, results: Results | None) -> Iterator[list[Entry]]:
        """Yield the entries in chunks. Without a store, nothing counts as done."""
        found = (f for f in walk(self.sources, set(self.ignored)) if not self._ours(f))
        entries: Iterable[Entry] = map(self._entry, found)
        if len(self.sources) > 1:
            entries = _without_clashes(entries)
        entries = iter(entries)
        while chunk := list(islice(entries, _CHUNK_SIZE)):
            yield self._mark_done(chunk, results) if results else chunk

    def _ours(self, found: Found) -> bool:
        """Whether the file is an output, or the draft of one. Recordings may lie beside those."""
        path = found.path
        if is_draft(path.name):
            return True
        if path.suffix[1:] not in RENDERERS or not path.is_relative_to(self.output):
            return False
        return path.with_suffix("").is_file() or not set(self.sources).isdisjoint(
            self.output.parents
        )

    def _entry(self, found: Found) -> Entry:
        state, error = JobState.FAILED, found.error
        if error is None:
            try:
                media = found.is_regular and is_media(found.path)
                state = JobState.QUEUED if media else JobState.SKIPPED
            except OSError as failure:
                error = JobError.from_read(failure)
        source, destination = found.path.as_uri(), (self.output / found.name).as_uri()
        return Entry(
            source=source,
            source_version=found.version,
            source_bytes=found.size,
            destination=destination,
            # Only work has outputs, so only work can clash.
            destination_key=digest(destination)
            if state == JobState.QUEUED
            else digest(state, source),
            result_key=self.recipe.result_key(source, found.version),
            state=state,
            error=error,
        )

    def _mark_done(self, chunk: list[Entry], results: Results) -> list[Entry]:
        stored = results.find([entry.result_key for entry in chunk])
        deliveries = results.deliveries([entry.destination_key for entry in chunk])

        def marked(entry: Entry) -> Entry:
            if entry.state != JobState.QUEUED or entry.result_key not in stored:
                return entry
            delivery = deliveries.get(entry.destination_key)
            done = (
                delivery is not None
                and delivery.result_key == entry.result_key
                and set(self.formats) <= set(delivery.formats)
                and all(output_path(entry.destination, name).exists() for name in self.formats)
            )
            state = JobState.SUCCEEDED if done else JobState.QUEUED
            return replace(entry, state=state, result=stored[entry.result_key])

        return list(map(marked, chunk))


def _without_clashes(entries: Iterable[Entry]) -> Iterator[Entry]:
    sources: dict[str, str] = {}
    for entry in entries:
        first = sources.setdefault(entry.destination_key, entry.source)
        if first != entry.source:
            raise UsageError(
                f"{display(first)} and {display(entry.source)} would both be written to "
                f"{display(entry.destination)}.json. Name a folder that holds both, "
                "or give each its own --output."
            )
        yield entry
