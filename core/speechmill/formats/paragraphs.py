"""A transcript as prose: a paragraph for each turn, and several for a long one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from speechmill.transcript.document import Segment, Transcript, continuation

_PAUSE_SECONDS = 2
_SHORT_CHARACTERS, _LONG_CHARACTERS = 300, 900
_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f]\W*$")

Voice = str | int | None  # a speaker's id or, where there are no speakers, a channel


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
    return segment.speaker or segment.channel


def labels_of(transcript: Transcript) -> dict[Voice, str]:
    """A channel has a label only if several speak."""
    channels = {segment.channel for segment in transcript.segments} - {None}
    labels: dict[Voice, str] = {each: f"ch {each}" for each in channels if len(channels) > 1}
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
