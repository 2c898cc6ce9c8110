"""A person's changes to a transcript. Segments keep their places, and words their times."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated, Self
from unicodedata import normalize

import regex
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from speechmill.transcript.document import Segment, Transcript, Word
from speechmill.transcript.segments import spoken_by, with_segments
from speechmill.transcript.speakers import speaker_name

MAX_SEGMENT_CHARACTERS = 10_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(rf"[{_UNSPACED}][\p{{M}}\p{{P}}]*|[^\s{_UNSPACED}]+")
_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}]")
_MIN_WORD_SECONDS = 0.1  # of a new word. With less room, it shares its neighbours' time


def _one_line(text: str) -> str:
    return " ".join(_CONTROL.sub(" ", normalize("NFC", text)).split())


SpeakerId = Annotated[str, Field(pattern="^[A-Z]{1,2}$")]


class SegmentChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    index: int = Field(ge=0, description="Its place in `segments`, from 0.")
    text: (
        Annotated[str, Field(max_length=MAX_SEGMENT_CHARACTERS), AfterValidator(_one_line)] | None
    ) = Field(default=None, description="All of its text. An empty one is left out of outputs.")
    speaker: SpeakerId | None = Field(default=None, description="An id, which may be new.")


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1, lt=2**31, description="That you changed. It must be the newest.")
    segments: list[SegmentChange] = []
    speakers: dict[SpeakerId, Annotated[str, AfterValidator(speaker_name)] | None] = Field(
        default={}, description="Names by id. Null takes a name away."
    )
    restore: int | None = Field(default=None, ge=1, description="A version to bring back.")

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        if self.restore and (self.segments or self.speakers):
            raise ValueError("give either restore, or segments and speakers")
        if len({change.index for change in self.segments}) < len(self.segments):
            raise ValueError("segments: an index is given twice")
        return self


def corrected(transcript: Transcript, correction: Correction) -> Transcript:
    """Raises ValueError."""
    segments = list(transcript.segments)
    for change in correction.segments:
        if change.index >= len(segments):
            raise ValueError(f"segments: there is no index {change.index}, of {len(segments)}")
        segment = segments[change.index]
        if change.text not in (None, segment.text):
            segment = retimed(segment, change.text or "").model_copy(update={"confidence": 1.0})
        segments[change.index] = spoken_by(segment, change.speaker or segment.speaker)
    if unknown := correction.speakers.keys() - {segment.speaker for segment in segments}:
        raise ValueError(f"speakers: no segment has the speaker {min(unknown)}")
    names = transcript.names | correction.speakers
    if segments == transcript.segments and names == transcript.names:
        return transcript
    made = with_segments(transcript, segments, names)
    is_labelled = made.speakers and all(each.speaker for each in segments if each.text)
    if is_labelled and not made.provenance.options.has_speakers:  # so that no run adds others
        options = made.provenance.options.model_copy(update={"speakers": True})
        made.provenance = made.provenance.model_copy(update={"options": options})
    return made


def retimed(segment: Segment, text: str) -> Segment:
    """With this text. A word that stays keeps its time, and a new one gets its neighbours'."""
    from rapidfuzz.distance import Indel

    if not (segment.words or (segment.text == "" and text)):
        return segment.model_copy(update={"text": text})
    old = [
        part
        for word in segment.words
        for part in _spread(_WORD.findall(word.word), word.start, word.end, word.probability)
    ]
    new, words, taken = _WORD.findall(text), list[Word](), 0
    same = Indel.editops([_letters(word.word) for word in old], list(map(_letters, new)))
    for first, place, size in same.as_matching_blocks():  # of which the last is empty
        kept = [
            word.model_copy(update={"word": spelling, "probability": 1.0})
            if spelling != word.word
            else word
            for word, spelling in zip(old[first : first + size], new[place:], strict=False)
        ]
        if added := new[len(words) : place]:
            start = words[-1].end if words else segment.start
            end = kept[0].start if kept else segment.end
            if taken < first:
                start, end = old[taken].start, old[first - 1].end
            elif end - start < _MIN_WORD_SECONDS * len(added):
                if words:
                    added, start = [words[-1].word, *added], words.pop().start
                if kept:
                    added, end = [*added, kept[0].word], kept.pop(0).end
            words += _spread(added, start, end, 1.0)
        words, taken = words + kept, first + size
    return spoken_by(segment.model_copy(update={"text": text, "words": words}), segment.speaker)


def _spread(texts: Sequence[str], start: float, end: float, probability: float) -> list[Word]:
    edges = [0, *accumulate(map(len, texts))]
    times = [round(start + (end - start) * edge / (edges[-1] or 1), 3) for edge in edges]
    return [
        Word(word=text, start=first, end=last, probability=probability)
        for text, (first, last) in zip(texts, pairwise(times), strict=True)
    ]


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
