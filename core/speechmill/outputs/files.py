"""The files at one place. Only bytes that speechmill wrote are ever replaced or deleted."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.formats.chapters import PLAYLISTS, playlist_of
from speechmill.formats.table import TEXT_FORMATS
from speechmill.outputs.delivery import UNRECORDED, Delivery, Recording, made_of
from speechmill.outputs.json_record import Described, describe, render_json
from speechmill.outputs.rendering import Rendering, media_type_of
from speechmill.places.base import ABSENT, CHUNK_BYTES, Tick, sha256_of, size_in
from speechmill.places.places import Places
from speechmill.transcript.document import Transcript
from speechmill.transcript.speech import Speech, byte_at

_MAX_JSON_BYTES = 1 << 29  # several times what 100 hours with word times take


class _File(NamedTuple):
    sha256: str  # empty if it cannot be read
    version: str = ABSENT


class Outputs:
    def __init__(self, places: Places, destination: str, tick: Tick = lambda: None) -> None:
        self._places = places
        self._destination = destination
        self._tick = tick
        self._files: dict[str, _File | None] = {}
        self._json = b""

    def uri(self, name: str) -> str:
        return f"{self._destination}.{name}"

    @cached_property
    def described(self) -> Described | None:
        return describe(self._json) if self._file("json") else None

    def delivery(self, recorded: Delivery | None, stored: Rendering | None) -> Delivery | None:
        """What is here, by the ledger's row and its stored result, or else by the JSON."""
        if recorded and UNRECORDED in recorded.files.values():
            files: dict[str, str | None] = dict.fromkeys([*TEXT_FORMATS, *recorded.files])
            recorded = replace(recorded, files=files)
            if stored:
                there = (name for name in files if stored.has(name) and self._file(name))
                files |= {name: self._hash(stored.as_first_written(name)) for name in there}
                recorded = replace(recorded, made=made_of(stored.transcript))
        if not (self.described and recorded and recorded.source):
            return self.described.delivery if self.described else recorded
        own = self.described.delivery.files["json"]
        is_known = own in (None, recorded.files.get("json"), *(recorded.drafts or ()))
        return recorded if is_known else self.described.delivery  # which another home wrote

    def with_hash(self, held: Delivery, recording: Recording) -> Delivery:
        """One that has none gets it from its own source, if that is unchanged and may be a copy."""
        is_alike = size_in(held.source_version) == size_in(recording.source_version)
        if held.content_hash or not is_alike or held.source in ("", recording.source):
            return held
        with suppress(JobError):
            if self._places.version(held.source) == held.source_version:
                with self._places.open(held.source, self._tick) as opened:
                    return replace(held, content_hash=sha256_of(opened.file, self._tick))
        return held

    def described_as(self, held: Delivery) -> Described | None:
        """None if the JSON is of an earlier state than that."""
        if not (found := self.described):
            return None
        said = found.delivery
        known = (
            (said.content_hash, held.content_hash)
            if said.content_hash
            else (said.source_version, held.source_version)
        )
        return found if known[0] == known[1] and said.is_made_like(held) else None

    def samples(self, held: Delivery, speech: Speech) -> Iterator[bytes] | None:
        """Of an unchanged output that holds them as they are."""
        names = [
            name for name in ("pcm", "wav") if held.files.get(name) and self.is_own(name, held)
        ]

        def read() -> Iterator[bytes]:
            with self._places.open(self.uri(names[0]), self._tick) as opened:
                opened.file.seek(-byte_at(speech.duration), os.SEEK_END)
                yield from iter(partial(opened.file.read, CHUNK_BYTES), b"")

        return read() if names else None

    def as_foreign(self) -> "Outputs":
        """The JSON no longer vouches for the files."""
        self.described = None
        return self

    def is_there(self, name: str) -> bool:
        return self._file(name) is not None

    def is_own(self, name: str, held: Delivery | None) -> bool:
        records = [held, self.described and self.described.delivery]
        hashes = {h for r in records if r for h in (r.files.get(name), *(r.drafts or ())) if h}
        return bool((file := self._file(name)) and file.sha256 in hashes)

    def write(
        self,
        wanted: Delivery,
        rendering: Rendering,
        formats: Collection[str],
        held: Delivery | None,
        *,
        is_same: bool,
        overwrite: bool,
        writer: str,
        on_draft: Callable[[str], None] = lambda _sha256: None,
    ) -> Delivery:
        """Write `formats`, and any other that is here. `is_same`: `held` is of this result."""
        files: dict[str, str | None] = {}
        wanted = replace(wanted, files=files, kept=(kept := []), drafts=None)
        same = held if is_same and held and held.shows_like(wanted) else None

        def pieces(name: str) -> Iterable[bytes]:
            if name == "json":
                return [render_json(rendering.transcript, wanted)]
            own_name = locations.display(self._destination).rpartition("/")[2]
            return rendering.of(name, own_name, self._tick)

        # Chapters change with the text, so a playlist that is here is kept whole.
        playlists = PLAYLISTS.keys() & (held.files if held else ())
        formats = rendering.with_chapters([*formats, *filter(self.is_there, playlists)])
        # JSON goes last, so a program that waits for it finds the other formats there too.
        for name in sorted(
            {*formats, *(held.files if held else ())},
            key=lambda n: (n == "json", rendering.has(n), n in PLAYLISTS, n),
        ):
            file, is_own = self._file(name), self.is_own(name, held)
            was_fine = same and name in same.files and name not in same.kept
            recorded = same.files.get(name) if same else None
            if not file and name not in formats:
                files |= {name: recorded} if recorded else {}  # it may be put back
                continue
            if file and same and self._is_current(name, same, wanted):
                files[name] = file.sha256
            elif not rendering.has(name) and is_own:
                self._places.delete(self.uri(name))
            elif not rendering.has(name) and playlist_of(name) and rendering.samples:
                kept.append(name)  # of a chapter that is no more, so it is told of only this once
            elif not rendering.has(name):
                files[name] = None
                kept += [] if was_fine and not recorded else [name]
            elif not file or is_own or overwrite or not file.sha256:
                expected = None if overwrite else file.version if file else ABSENT
                files[name] = self._put(name, pieces(name), writer, expected, on_draft)
                if not files[name] and was_fine and file and not file.sha256:
                    files[name] = recorded  # in a bucket that may be written to and not read
                elif not files[name]:
                    kept.append(name)
            elif file.sha256 == self._hash(pieces(name)):
                # A result that was read from these files cannot vouch for them.
                files[name] = None if is_same else file.sha256
            else:
                files[name] = None
                kept += [] if same and self._says(name, rendering.transcript) else [name]
        return wanted

    def delete_own(self, held: Delivery | None) -> None:
        self.delete([name for name in (held.files if held else ()) if self.is_own(name, held)])

    def delete(self, names: Collection[str]) -> None:
        """The JSON goes last, since it vouches for the others."""
        for name in sorted(names, key=lambda name: name == "json"):
            self._places.delete(self.uri(name))
        if any(map(playlist_of, names)):
            self._places.delete_if_empty(self.uri("chapters"))

    def delete_drafts(self, writers: Iterable[str]) -> None:
        for writer in writers:
            self._places.delete_draft(self._destination, writer)

    def _is_current(self, name: str, held: Delivery, wanted: Delivery) -> bool:
        file = self._file(name)
        if not (file and file.sha256 == held.files.get(name)):
            return False
        if name != "json":
            return True
        # It is not compared as bytes, for it may have a later release's fields.
        said = self.described and self.described.delivery
        facts = attrgetter("source", "source_version", "content_hash", "manifest", "is_redone")
        files = {**wanted.files, "json": file.sha256}
        return bool(said and facts(said) == facts(wanted) and said.files == files)

    def _says(self, name: str, transcript: Transcript) -> bool:
        """Whether it is a JSON that is right, but has no hash to show that nobody edited it."""
        found = self.described
        is_bare = name == "json" and found and not found.has_record
        return bool(is_bare and found and found.transcript.segments == transcript.segments)

    def _put(
        self,
        name: str,
        pieces: Iterable[bytes],
        writer: str,
        expected: str | None,
        on_draft: Callable[[str], None],
    ) -> str | None:
        """Returns the file's hash, or None if someone else has written it since it was read."""
        content = hashlib.sha256()

        def hashed() -> Iterator[bytes]:
            for piece in pieces:
                self._tick()
                content.update(piece)
                yield piece
            on_draft(content.hexdigest())

        try:
            self._places.write_bytes(
                self.uri(name), writer, hashed(), media_type_of(name), expected
            )
        except JobError as error:
            if error.code != ErrorCode.SOURCE_CHANGED:
                raise
            if not (file := self._read(name)) or file.sha256 != content.hexdigest():
                return None
        return content.hexdigest()

    def _hash(self, pieces: Iterable[bytes]) -> str:
        content = hashlib.sha256()
        for piece in pieces:
            self._tick()
            content.update(piece)
        return content.hexdigest()

    def _file(self, name: str) -> _File | None:
        if name not in self._files:
            self._files[name] = self._read(name)
        return self._files[name]

    def _read(self, name: str) -> _File | None:
        uri = self.uri(name)
        if locations.is_local(uri) and not os.path.lexists(locations.to_path(uri)):
            return None
        try:
            with self._places.open(uri, self._tick) as opened:
                if name == "json" and os.fstat(opened.file.fileno()).st_size <= _MAX_JSON_BYTES:
                    self._json = opened.file.read()
                return _File(sha256_of(opened.file, self._tick), opened.version)
        except JobError as error:
            if error.code == ErrorCode.NOT_FOUND and locations.is_s3(uri):
                return None
            if error.may_pass or error.code == ErrorCode.NOT_ALLOWED:
                raise
            return _File("")
