"""Cut and replace a transcript's segments, and keep all that follows from them in step."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, groupby
from typing import TypeVar

from speechmill.transcript.document import Segment, Speaker, Transcript, continuation
from speechmill.transcript.speakers import speaker_id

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


def with_speakers_of(found: Transcript, given: Transcript) -> Transcript:
    """The speakers that some lines of `given` have stand, and name the found ones whom they fit."""
    if not (lines := [line for line in given.segments if line.speaker]):
        return found
    chosen = [
        next((e.speaker for e in lines if e.channel == s.channel and _holds(e, s)), None)
        for s in found.segments
    ]
    shared: Counter[tuple[str | None, str]] = Counter()
    for segment, speaker in zip(found.segments, chosen, strict=True):
        if speaker:
            shared[segment.speaker, speaker] += len(segment.text)
    ids: dict[str | None, str] = {}
    for (theirs, speaker), _ in shared.most_common():
        if theirs not in ids and speaker not in ids.values():
            ids[theirs] = speaker
    free = (each for each in map(speaker_id, count()) if each not in given.names)
    ids |= {each: next(free) for each in found.names if each not in ids}
    segments = [
        spoken_by(segment, speaker or ids.get(segment.speaker))
        for segment, speaker in zip(found.segments, chosen, strict=True)
    ]
    names = {ids[each]: name for each, name in found.names.items()}
    return with_segments(found, segments, names | {k: v for k, v in given.names.items() if v})


def _holds(line: Segment, part: Segment) -> bool:
    return line.start <= (part.start + part.end) / 2 <= line.end
