"""A result as the bytes of each of its outputs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from speechmill.formats import chapters
from speechmill.formats.audio import Tags, encode_whole
from speechmill.formats.table import AUDIO_FORMATS, FORMATS, TEXT_FORMATS
from speechmill.places.base import Tick
from speechmill.places.storage import Storage, samples_key
from speechmill.transcript.document import Transcript
from speechmill.transcript.speech import Speech, byte_at


def media_type_of(name: str) -> str:
    if name in chapters.PLAYLISTS:
        return chapters.PLAYLIST_TYPE
    return FORMATS[name.rpartition(".")[2]].media_type


@dataclass(frozen=True)
class Rendering:
    transcript: Transcript
    # Of speech, unless they are lost: from one byte up to another
    samples: Callable[[int, int], Iterable[bytes]] | None = None

    @classmethod
    def stored(cls, storage: Storage, key: str, transcript: Transcript) -> "Rendering":
        if not (isinstance(transcript, Speech) and storage.has_samples(key)):
            return cls(transcript)
        return cls(transcript, partial(storage.read, samples_key(key)))

    @cached_property
    def _chapter_files(self) -> dict[str, int]:
        if not isinstance(speech := self.transcript, Speech):
            return {}
        listed = (chapters.chapter_files(speech, playlist) for playlist in chapters.PLAYLISTS)
        return {name: index for files in listed for name, index in files.items()}

    def with_chapters(self, names: Iterable[str]) -> set[str]:
        """These, and the files that the playlists among them list."""
        given = set(names)
        return given | {name for name in self._chapter_files if chapters.playlist_of(name) in given}

    def has(self, name: str) -> bool:
        is_audio = (
            name in AUDIO_FORMATS or name in chapters.PLAYLISTS or name in self._chapter_files
        )
        return name in TEXT_FORMATS or bool(self.samples and is_audio)

    def of(self, name: str, own_name: str = "", tick: Tick = lambda: None) -> Iterable[bytes]:
        """`own_name` is that of the outputs, which a playlist needs."""
        speech, samples = self.transcript, self.samples
        if name in TEXT_FORMATS or not (samples and isinstance(speech, Speech)):
            return [TEXT_FORMATS[name].render(speech)]
        if name in chapters.PLAYLISTS:
            return [chapters.as_playlist(speech, name, own_name)]
        start, end, tags = 0, byte_at(speech.duration), Tags.of(speech)
        if (index := self._chapter_files.get(name)) is not None:
            chapter, tags = (
                chapters.chapters_of(speech)[index],
                chapters.tags_of_chapter(speech, index),
            )
            start, end = byte_at(chapter.start), byte_at(chapter.end)

        def blocks() -> Iterator[bytes]:
            for block in samples(start, end):
                tick()  # a book is encoded for minutes before its first byte comes out
                yield block

        return encode_whole(
            blocks(), end - start, AUDIO_FORMATS[name.rpartition(".")[2]].codec, tags
        )

    def as_first_written(self, name: str) -> Iterable[bytes]:
        """The outputs of schema 0004 lack later fields, and a column for a lone channel."""
        if name == "tsv" and len({segment.channel for segment in self.transcript.segments}) < 2:
            mixed = self.transcript.model_copy(deep=True)
            mixed.provenance.options = type(mixed.provenance.options)()
            return Rendering(mixed).of(name)
        if name == "json":
            return [self.transcript.model_dump_json(indent=1, exclude_unset=True).encode(), b"\n"]
        return self.of(name)
