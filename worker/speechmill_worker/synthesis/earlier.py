"""The speech of a text's earlier versions, from which unchanged sentences are taken."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from speechmill.errors import JobError
from speechmill.places.storage import Storage, samples_key
from speechmill.transcript.document import TranscriptWarning, Usage
from speechmill.transcript.options import digest
from speechmill.transcript.speech import SavedPiece, Sentence, Speech, SpeechProvenance, byte_at
from speechmill_worker.synthesis.retries import TAKE_FAULTS, Sound

_Found = tuple[Sentence, Iterable[TranscriptWarning], Callable[[], bytes | None]]


class EarlierSpeech:
    """A piece's sound depends only on its words, the voice and the options, not on its place."""

    def __init__(self, storage: Storage, made: SpeechProvenance) -> None:
        self.manner = _manner(made)
        self._storage = storage
        self._pieces: dict[str, _Found] = {}  # by their words

    def add_result(self, key: str) -> None:
        speech = self._storage.find(key)
        if isinstance(speech, Speech) and _manner(speech.provenance) == self.manner:
            warnings = defaultdict(list)
            for warning in speech.warnings:
                warnings[warning.start].append(warning)
            for each in speech.segments:
                self._pieces[each.spoken] = (
                    each,
                    warnings[each.start],
                    partial(self._cut, key, each),
                )

    def add_piece(self, piece: SavedPiece) -> None:
        """Of a run that was stopped before the text changed."""
        if piece.manner == self.manner:
            read = partial(self._storage.piece, piece)
            self._pieces[piece.sentence.spoken] = piece.sentence, piece.warnings, read

    def sound(self, spoken: str) -> Sound | None:
        """Without the pause after it."""
        if found := self._pieces.get(spoken):
            sentence, warnings, read = found
            with suppress(JobError):  # it has been deleted since, so the piece is spoken
                if samples := read():
                    sentence = sentence.moved(-sentence.start)
                    faults = {w.code: w.message for w in warnings if w.code in TAKE_FAULTS}
                    return Sound(samples[: byte_at(sentence.end)], sentence, faults, Usage())
        return None

    def _cut(self, key: str, sentence: Sentence) -> bytes:
        span = byte_at(sentence.start), byte_at(sentence.end)
        return b"".join(self._storage.read(samples_key(key), *span))


def _manner(made: SpeechProvenance) -> str:
    """A digest of what decides the sound of given words."""
    facts = made.model_dump(include={"model", "revision", "precision", "listener"})
    return digest(facts, made.options.model_dump(exclude={"lexicon", "encoding"}))
