"""Join windows that were cut in unbroken speech. Both hear the words at the cut; one keeps each."""

from collections.abc import Sequence

from speechmill.transcript.document import Word
from speechmill_models.recognition import SAMPLE_RATE
from speechmill_models.words import letters
from speechmill_worker.transcription.reading import Reading

_MAX_DISAGREEMENT_SECONDS = 0.3  # of two readings, on the time of one word


def drop_trail(reading: Reading) -> None:
    words, cut = _words(reading), reading.end_sample / SAMPLE_RATE
    count = sum(_middle(word) < cut for word in words)
    reading.last_word = words[count - 1].model_copy() if count else None
    reading.next_word = words[count] if count < len(words) else None
    _keep(reading, range(count))


def drop_lead(reading: Reading, before: Reading | None) -> None:
    """Begin after the word that the window before ended with."""
    words, edge = _words(reading), reading.start_sample / SAMPLE_RATE
    last, following = (before.last_word, before.next_word) if before else (None, None)
    if (place := _find(last, words)) is not None:
        first = place + 1
    elif (place := _find(following, words)) is not None:
        first = place
    else:
        # What the window before stopped short of is this one's, even ahead of the cut.
        first = sum(_middle(word) < (last.end if last else edge) for word in words)
    _keep(reading, range(first, len(words)))
    reading.has_lead = False


def _find(wanted: Word | None, words: Sequence[Word]) -> int | None:
    distances = {
        place: distance
        for place, word in enumerate(words)
        if wanted
        and letters(word.word) == letters(wanted.word)
        and (distance := abs(_middle(word) - _middle(wanted))) <= _MAX_DISAGREEMENT_SECONDS
    }
    return min(distances, key=distances.__getitem__, default=None)


def _keep(reading: Reading, places: range) -> None:
    done = 0
    for segment in reading.segments:
        kept = [word for place, word in enumerate(segment.words, done) if place in places]
        done += len(segment.words)
        if len(kept) < len(segment.words):
            segment.words, segment.text = kept, "".join(word.word for word in kept)
    reading.segments = [segment for segment in reading.segments if segment.text]


def _words(reading: Reading) -> list[Word]:
    return [word for segment in reading.segments for word in segment.words]


def _middle(word: Word) -> float:
    return (word.start + word.end) / 2
