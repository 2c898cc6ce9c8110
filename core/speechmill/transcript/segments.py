"""Cut and replace a transcript's segments, and keep all that follows from them in step."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from speechmill.transcript.document import Segment, Speaker, Transcript, continuation

_MAX_UNMATCHED_CHARACTERS = 40
KeyT = TypeVar("KeyT")


def word_offsets(segment: Segment) -> list[int]:
    """Where each word begins in the text, and then where the text ends."""
    offsets, done = [], 0
    for word in segment.words:
        reach = done + len(word.word) + _MAX_UNMATCHED_CHARACTERS
        found = segment.text.find(word.word, done, reach)
        offsets.append(done if found < 0 else found)
        done = done if found < 0 else found + len(word.word)
    return [*offsets, len(segment.text)]


def split(segment: Segment, keys: Sequence[KeyT]) -> Iterator[tuple[KeyT, Segment]]:
    """The runs of words that have the same key. A segment without words has one key."""
    if len(set(keys)) == 1:
        yield keys[0], segment
        return
    offsets, first = [0, *word_offsets(segment)[1:]], 0
    for key, run in groupby(keys):
        past = first + len(list(run))
        words, text = segment.words[first:past], segment.text[offsets[first] : offsets[past]]
        part = {"start": words[0].start, "end": words[-1].end, "text": text.strip(), "words": words}
        yield key, segment.model_copy(update=part)
        first = past


def spoken_by(segment: Segment, speaker: str | None) -> Segment:
    words = [word.model_copy(update={"speaker": speaker}) for word in segment.words]
    return segment.model_copy(update={"speaker": speaker, "words": words})


def with_segments(
    transcript: Transcript, segments: Sequence[Segment], names: Mapping[str, str | None]
) -> Transcript:
    """`names` are the speakers', by their ids."""
    seconds: Counter[str] = Counter()
    for segment in segments:
        if segment.speaker:
            seconds[segment.speaker] += round(1000 * (segment.end - segment.start))
    speakers = [
        Speaker(id=each, name=names.get(each) or None, seconds=seconds[each] / 1000)
        for each in sorted(seconds, key=lambda each: (len(each), each))
    ]
    changed = {"segments": list(segments), "speakers": speakers}
    translated = transcript.provenance.options.task == "translate"
    text = "".join(continuation(s, translated=translated) for s in segments if s.text).lstrip()
    return transcript.model_copy(update=changed | {"text": text})
