"""A transcript as prose: a paragraph for each turn, and several for a long one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from speechmill.transcript.document import Segment, Transcript, continuation

_PAUSE_SECONDS = 2
_SHORT_CHARACTERS, _LONG_CHARACTERS = 300, 900
_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f]\W*$")

Voice = str | tuple[int, int]  # a speaker's id or, where there are no speakers, an origin


@dataclass
class Paragraph:
    start: float
    label: str  # of its voice, if that has one
    text: str

    @property
    def clock(self) -> str:
        minutes, seconds = divmod(int(self.start), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def voice_of(segment: Segment) -> Voice:
    return segment.speaker or segment.origin


def labels_of(transcript: Transcript) -> dict[Voice, str]:
    """A track or a channel has a label only if several speak."""
    origins = {segment.origin for segment in transcript.segments}
    tracks, channels = ({origin[n] for origin in origins} for n in (0, 1))
    labels: dict[Voice, str] = {}
    for track, channel in origins if len(origins) > 1 else ():
        parts = [f"track {track}"] * (len(tracks) > 1) + [f"ch {channel}"] * (len(channels) > 1)
        labels[track, channel] = " ".join(parts)
    return labels | {each.id: each.name or f"Speaker {each.id}" for each in transcript.speakers}


def paragraphs_of(transcript: Transcript) -> Iterator[Paragraph]:
    labels, translated = labels_of(transcript), transcript.provenance.options.task == "translate"
    held: tuple[Paragraph, Segment] | None = None
    for segment in (each for each in transcript.segments if each.text):
        text = continuation(segment, translated=translated)
        if held and _goes_on(*held, segment):
            held[0].text += text
            held = held[0], segment
            continue
        if held:
            yield held[0]
        held = Paragraph(segment.start, labels.get(voice_of(segment), ""), text.lstrip()), segment
    if held:
        yield held[0]


def _goes_on(paragraph: Paragraph, last: Segment, segment: Segment) -> bool:
    is_pause = segment.start - last.end >= _PAUSE_SECONDS
    limit = _SHORT_CHARACTERS if is_pause else _LONG_CHARACTERS
    limit *= 1 if _SENTENCE_END.search(last.text[-10:]) else 2
    return voice_of(segment) == voice_of(last) and len(paragraph.text) < limit
