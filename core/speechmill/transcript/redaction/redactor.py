"""Put a placeholder where each number was, and note when it was said."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from speechmill.errors import ErrorCode, JobError
from speechmill.transcript.correction import retimed
from speechmill.transcript.document import Redaction, Segment, Transcript
from speechmill.transcript.options import REDACTED_LANGUAGE
from speechmill.transcript.redaction.cards import card_spans
from speechmill.transcript.redaction.numbers import MONTHS, is_numeral, numbers_in, tokens_of
from speechmill.transcript.segments import with_segments, word_offsets

_MIN_DIGITS = 4
# A word's sound may lie a little outside its times, so the pauses around it go with it.
_MIN_MARGIN_SECONDS, _MAX_MARGIN_SECONDS = 0.15, 0.6


class _Cut(NamedTuple):
    start: int  # in a segment's text
    end: int
    kind: str


def check_language(segments: Iterable[Segment]) -> None:
    if other := next((s for s in segments if s.text and s.language != REDACTED_LANGUAGE), None):
        raise JobError(
            ErrorCode.NOT_REDACTABLE,
            f"only English can be redacted, and the speech at {other.start:.0f} s is taken to be "
            f"{other.language}. If it is English, give --language en; if not, --translate",
        )


def may_lose(text: str) -> bool:
    """Whether some of these words may be redacted, depending on those around them."""
    alone = Segment(start=0, end=0, text=text, language="", confidence=0)
    return any(is_numeral(token.text) or token.text in MONTHS for token in tokens_of([(0, alone)]))


def check_redactable(transcript: Transcript) -> None:
    if transcript.provenance.options.task != "translate":
        check_language(transcript.segments)


def redacted(
    transcript: Transcript, kinds: Collection[str], known: Iterable[Redaction] = ()
) -> Transcript:
    """It keeps the kinds that it has. Raises JobError for a language that it cannot handle.

    `known` are the spans of its other versions, in which it may have other words.
    """
    made = transcript.provenance
    if not (kinds := sorted({*kinds, *made.options.redact})):
        return transcript
    check_redactable(transcript)
    segments, redactions = list(transcript.segments), union(transcript.redactions, known)
    cards = [each for each in redactions if each.kind == "card"]
    marked = {place for place, each in enumerate(segments) if _is_in_any(each, cards)}
    found: list[Redaction] = []
    for place, cuts in _cuts(segments, kinds, marked).items():
        found += (_timed(segments[place], cut, transcript.duration) for cut in cuts)
        text = segments[place].text
        for start, end, kind in reversed(cuts):
            text = f"{text[:start]}[{kind}]{text[end:]}"
        segments[place] = retimed(segments[place], text)
    options = made.options.model_copy(update={"redact": kinds})
    changed = {
        "redactions": union(redactions, found),
        "provenance": made.model_copy(update={"options": options}),
    }
    return with_segments(transcript, segments, transcript.names).model_copy(update=changed)


def union(*spans: Iterable[Redaction]) -> list[Redaction]:
    """In order, and without any that lies within another."""
    kept: list[Redaction] = []
    for each in sorted(chain(*spans), key=lambda each: (each.start, -each.end, each.kind)):
        if not kept or each.end > kept[-1].end:
            kept.append(each)
    return kept


def _is_in_any(segment: Segment, spans: Sequence[Redaction]) -> bool:
    """By more than a span's margin may reach into a neighbour."""
    first = bisect_right(spans, segment.start, key=lambda span: span.end)
    return any(
        min(span.end, segment.end) - max(span.start, segment.start)
        >= min(span.end - span.start, segment.end - segment.start) / 2
        for span in spans[first : bisect_left(spans, segment.end, key=lambda span: span.start)]
    )


def _cuts(
    segments: Sequence[Segment], kinds: Collection[str], marked: Collection[int]
) -> dict[int, list[_Cut]]:
    """By segment. A number may be one speaker's alone, or be shared out between two."""
    readings, texts = [list(enumerate(segments))], [segment.text for segment in segments]
    if len(voices := {(segment.origin, segment.speaker) for segment in segments}) > 1:
        readings += [[p for p in readings[0] if (p[1].origin, p[1].speaker) == v] for v in voices]
    found: dict[int, list[_Cut]] = defaultdict(list)
    for tokens in map(tokens_of, readings):
        numbers = list(numbers_in(tokens))
        # A card in pairs, with chatter between them, is a long number too.
        kind = "card" if "cards" in kinds else "number"
        spans = [(span, kind) for span in card_spans(tokens, numbers, texts, marked)]
        # A person may type a placeholder over digits that were missed.
        spans += [(range(n, n + 1), t.text[1:-1]) for n, t in enumerate(tokens) if t.text[0] == "["]
        if "numbers" in kinds:
            long = (n for n in numbers if n.num_digits >= _MIN_DIGITS)
            spans += [(range(number.first, number.past), "number") for number in long]
        for span, kind in spans:
            for place, run in groupby(tokens[span.start : span.stop], lambda token: token.segment):
                own = list(run)
                found[place].append(_Cut(own[0].start, own[-1].end, kind))
    return {place: list(_merged(cuts)) for place, cuts in found.items()}


def _merged(cuts: list[_Cut]) -> Iterator[_Cut]:
    held, *others = sorted(cuts)
    for cut in others:
        if cut.start < held.end:
            held = _Cut(held.start, max(held.end, cut.end), min(held.kind, cut.kind))
        else:
            yield held
            held = cut
    yield held


def _timed(segment: Segment, cut: _Cut, duration: float) -> Redaction:
    """Without word times, all of the segment."""
    start, end, before, after = segment.start, segment.end, 0.0, duration
    if words := segment.words:
        offsets = word_offsets(segment)[:-1]
        first = max(0, bisect_right(offsets, cut.start) - 1)
        past = max(first + 1, bisect_left(offsets, cut.end))
        start, end = words[first].start, words[past - 1].end
        before = words[first - 1].end if first else before
        after = words[past].start if past < len(words) else after
    start -= min(max(start - before, _MIN_MARGIN_SECONDS), _MAX_MARGIN_SECONDS)
    end += min(max(after - end, _MIN_MARGIN_SECONDS), _MAX_MARGIN_SECONDS)
    return Redaction(start=round(max(start, 0), 3), end=round(min(end, duration), 3), kind=cut.kind)
