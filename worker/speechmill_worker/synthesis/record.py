"""Put a text's spoken pieces together as the record of its speech."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from speechmill.transcript.document import Coverage, TranscriptWarning, Usage
from speechmill.transcript.speech import (
    BYTES_PER_SECOND,
    Chapter,
    SavedPiece,
    Sentence,
    Speech,
    SpeechProvenance,
)
from speechmill_models.recognition import UNKNOWN_LANGUAGE
from speechmill_models.text.spelling import primary
from speechmill_worker.books.book import Book, title_of
from speechmill_worker.books.cover import cover_of

_MAX_TITLE_PAGE_WORDS = 12


def record_of(
    book: Book, pieces: Sequence[SavedPiece], titles: Mapping[int, str], made: SpeechProvenance
) -> Speech:
    """`titles` has each chapter's, by the number of its first piece."""
    sentences, warnings, num_bytes = [], [], 0
    for piece in pieces:
        sentences.append(sentence := piece.sentence.moved(num_bytes / BYTES_PER_SECOND))
        times = {"start": sentence.start, "end": sentence.end}
        warnings += [warning.model_copy(update=times) for warning in piece.warnings]
        num_bytes += piece.num_bytes
    duration, language = round(num_bytes / BYTES_PER_SECOND, 3), sentences[0].language
    faults, cover = list(book.warnings), cover_of(book.cover)
    if book.cover and not cover:
        faults.append(("no_cover", "the cover is no JPEG, PNG, GIF or WebP, or is too large"))
    stated = primary(book.language.strip())
    if len(stated) == 2 and language not in (stated, UNKNOWN_LANGUAGE):
        faults.append(
            ("other_language", f"the book says it is in {stated}; the voice is {language}")
        )
    return Speech(
        text=" ".join(sentence.text for sentence in sentences),
        language=language,
        duration=duration,
        segments=sentences,
        coverage=Coverage(declared_seconds=None, transcribed_seconds=duration, skipped=[]),
        warnings=[TranscriptWarning(code=c, message=m, start=0, end=0) for c, m in faults]
        + warnings,
        usage=sum((piece.usage for piece in pieces), Usage()),
        provenance=made,
        title=book.title,
        author=book.author,
        chapters=_chapters(book, sentences, titles, duration),
        cover=cover,
    )


def _chapters(
    book: Book, sentences: Sequence[Sentence], titles: Mapping[int, str], duration: float
) -> list[Chapter]:
    """They leave no gap. What comes before the first is a chapter too, unless it is a title."""
    starts = {
        sentences[n].start: title for n, title in titles.items() if sentences[n].start < duration
    }
    if starts and (first := min(starts)):
        opening = [sentence.text for sentence in sentences if sentence.start < first]
        is_title = len(" ".join(opening).split()) <= _MAX_TITLE_PAGE_WORDS
        starts[0] = starts.pop(first) if is_title else book.title or title_of(opening[0])
    return [
        Chapter(title=starts[start], start=start, end=end)
        for start, end in pairwise([*sorted(starts), duration])
    ]
