"""The entries of a batch, each with the cursor from which a listing would go on."""

import os
import posixpath
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote, urljoin, urlsplit

from pydantic import ValidationError

from speechmill import locations
from speechmill.errors import ErrorCode, JobError, storable
from speechmill.formats.table import AUDIO_FORMATS
from speechmill.naming import LANGUAGE, destination_of
from speechmill.places.base import Tick
from speechmill.places.places import Places
from speechmill.schemas.requests import check_metadata, check_text, first_fault
from speechmill.schemas.responses import JobState
from speechmill.store.batches.entries import Entry, text_fields
from speechmill.store.batches.listings import Listing
from speechmill.transcript.options import digest, is_place, options_of
from speechmill_worker.scheduler.listing import names
from speechmill_worker.scheduler.listing.columns import Row
from speechmill_worker.scheduler.listing.manifest import read_manifest
from speechmill_worker.scheduler.listing.sources import Found, walk

_MAX_NAME_BYTES = 1000
_OF_A_LANGUAGE = "tracks", "task"  # the options that give one source outputs in several
Step = tuple[Entry | None, Any]


class Entries:
    def __init__(
        self,
        listing: Listing,
        places: Places,
        ignored: Sequence[str],
        max_rows: int,
        sources: Sequence[str] = (),
    ) -> None:
        """`ignored` has speechmill's own files. A command may have several `sources`."""
        self.origin, self.kind, self.places = listing.origin, listing.kind, places
        self._schedule_id, self._ignored, self._max_rows = listing.schedule_id, ignored, max_rows
        self._policy, self._shared = listing.policy, listing.options
        self._sources = sources or list(filter(None, [self.origin.source]))

    def after(self, cursor: Any = None, tick: Tick = lambda: None) -> Iterator[Step]:
        if self.origin.manifest:
            yield from self._of_manifest(self.origin.manifest, cursor, tick)
        folders = {locations.as_folder(source): source for source in self._sources}
        for folder, source in folders.items():
            above = (folder[: i + 1] for i, c in enumerate(folder[:-1]) if c == "/")
            if folders.keys().isdisjoint(above):  # or a folder that was also named holds it
                for found in walk(self.places, source, self._ignored, cursor):
                    yield self._of_file(found), found.name

    def _of_file(self, found: Found) -> Entry | None:
        include, exclude = self.origin.patterns
        # What could not be looked at may be a folder of files that `include` would take.
        is_wanted = names.is_wanted(found.name, [] if found.error else include, exclude)
        if not is_wanted or names.is_output(
            found.uri, self.origin.output, self._sources, self.kind, bool(self._policy.name)
        ):
            return None
        if self.kind == "synthesize":  # a file that is named by itself is meant to be read
            is_meant = may_be = names.says_text(found.name) or found.uri in self._sources
        else:
            is_meant = names.says_media(found.name)
            may_be = locations.is_local(found.uri) or not names.says_other(found.name)
        state = JobState.QUEUED if found.is_regular and may_be else JobState.SKIPPED
        return self._entry(
            found.uri,
            found.name,
            state=JobState.FAILED if found.error else state,
            error=found.error,
            source_version=found.version,
            source_bytes=found.size,
            is_optional=not found.error and not (is_meant and found.is_regular),
        )

    def _of_manifest(self, manifest: str, cursor: list[Any] | None, tick: Tick) -> Iterator[Step]:
        # The places that rows have taken are kept on disk: there may be ten million.
        with self.places.open(manifest, tick) as opened, closing(sqlite3.connect("")) as taken:
            version, num_done = cursor or (opened.version, 0)
            if version != opened.version:
                message = "the manifest changed while it was being listed: submit a new batch"
                raise JobError(ErrorCode.INVALID_MANIFEST, message)
            taken.execute("CREATE TABLE places (key PRIMARY KEY, source, options) WITHOUT ROWID")
            name = urlsplit(manifest).path if locations.is_web(manifest) else manifest
            rows = read_manifest(
                opened.file, name, self._max_rows, tick, self.kind, self._policy.encoding
            )
            for number, row in enumerate(rows, 1):
                if entry := self._of_row(manifest, row, number):
                    entry = _unless_taken(taken, entry, row.line)
                if number > num_done:
                    yield entry, [version, number]
                else:
                    tick()

    def _of_row(self, manifest: str, row: Row, number: int) -> Entry | None:
        metadata = None
        try:
            metadata = check_metadata(row.metadata) if row.metadata else None
            if row.fault:
                raise ValueError(row.fault)
            text = None if row.text is None else check_text(row.text)
            if text is None:
                name = _name(manifest, source := _resolve(manifest, row.source))
            else:
                source = locations.of_text(name := _own_name(row.source) or f"{number:06}", text)
            options = self._options(manifest, row)
        except ValueError as error:
            reason = ": ".join(first_fault(error)) if isinstance(error, ValidationError) else error
            return Entry(
                source=storable(row.source) or f"line {row.line}",
                destination_key=digest(row.line),
                state=JobState.FAILED,
                metadata=metadata,
                error=JobError(ErrorCode.INVALID_ROW, f"line {row.line} of the manifest: {reason}"),
            )
        if not names.is_wanted(name, *self.origin.patterns):
            return None
        fixed = {} if text is None else text_fields(text)
        return self._entry(source, name, options=options, metadata=metadata, **fixed)

    def _options(self, manifest: str, row: Row) -> dict[str, Any] | None:
        if not row.options:
            return None
        given = options_of(self.kind, row.options)  # a default too goes before the batch's value
        options = {name: value for name, value in given if name in given.model_fields_set}
        if is_place(options.get("voice") or ""):
            options["voice"] = locations.display(_resolve(manifest, options["voice"]))
        return options

    def _entry(self, source: str, name: str, **more: Any) -> Entry:
        output, template = self.origin.output, self._policy.name
        destination = output and destination_of(output, name, template)
        key = digest(destination) if destination else digest(source, more.get("options"))
        if template and destination:  # two sources may come to one name, which their jobs settle
            options = self._shared | (more.get("options") or {})
            key = digest(
                key, name, [options.get(each) for each in _OF_A_LANGUAGE if LANGUAGE in template]
            )
        if self._schedule_id and not destination:
            key = digest(key, self._schedule_id)
        return Entry(source, key, destination=destination, **more)


def _unless_taken(taken: sqlite3.Connection, entry: Entry, line: int) -> Entry:
    """A repeated row is skipped. A different one that would write the same outputs fails."""
    key, own = entry.destination_key, (entry.source, repr(entry.options))
    if taken.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?)", (key, *own)).rowcount:
        return entry
    first = taken.execute("SELECT source, options FROM places WHERE key = ?", [key]).fetchone()
    if first == own:
        return entry._replace(destination_key=digest(line), state=JobState.SKIPPED)
    message = f"it would overwrite an earlier row's outputs, those of {locations.display(first[0])}"
    error = JobError(ErrorCode.INVALID_ROW, message)
    return entry._replace(destination_key=digest(line), state=JobState.FAILED, error=error)


def _own_name(name: str) -> str:
    """The outputs get their own extensions."""
    if len(name.encode()) > _MAX_NAME_BYTES or "\0" in name:
        raise ValueError(f"a name has at most {_MAX_NAME_BYTES} bytes, and no NUL")
    stem, _, suffix = name.replace("\\", "/").strip("/").rpartition(".")
    return stem if stem and suffix.lower() in AUDIO_FORMATS else name.replace("\\", "/").strip("/")


def _resolve(manifest: str, text: str) -> str:
    """A relative source is taken from the manifest's own folder."""
    text.encode()  # JSON can spell half a character
    if locations.has_scheme(text):
        return locations.parse(text)
    if re.match(r"[A-Za-z]:[\\/]|\\\\", text):
        raise ValueError(f"{text} is a place on Windows: give it from the manifest's own folder")
    if not text.startswith("/"):  # it may have been saved on Windows
        text = text.replace("\\", "/")
    if locations.is_web(manifest):
        return locations.parse(urljoin(manifest, text))
    if locations.is_s3(manifest) and not text.startswith("/"):
        bucket, key = locations.split_s3(manifest)
        key = posixpath.normpath(posixpath.join("/", posixpath.dirname(key), text))
        return locations.parse(f"s3://{bucket}{key}")
    folder = unquote(posixpath.dirname(manifest.removeprefix("file://")), errors="surrogateescape")
    # A Mac may store an accent apart from its letter, and a list has it as it was typed.
    forms = [] if text.isascii() else [text, normalize("NFC", text), normalize("NFD", text)]
    there = (form for form in forms if os.path.lexists(posixpath.join(folder, form)))
    return locations.parse(posixpath.join(folder, next(there, text)))


def _name(manifest: str, source: str) -> str:
    """The path from the manifest's folder or, for a source elsewhere, its whole path."""
    folder = manifest.partition("?")[0] if locations.is_web(manifest) else manifest
    folder = folder.rpartition("/")[0] + "/"
    name = source[len(folder) :] if source.startswith(folder) else source.partition("://")[2]
    if locations.is_s3(source):
        return name
    if locations.is_local(source):
        return unquote(name, errors="surrogateescape").lstrip("/")
    path, _, query = name.partition("#")[0].partition("?")
    return unquote(path).replace("\0", "") + (f"-{digest(query)[:8]}" if query else "")
