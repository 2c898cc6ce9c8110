"""What turns one version of a transcript into the next. A history keeps only these."""

from collections.abc import Mapping
from typing import Any

from speechmill.transcript.document import Segment, Transcript
from speechmill.transcript.segments import with_segments

_DERIVED = {"segments", "text"}


def change_between(before: Transcript, after: Transcript) -> dict[str, Any]:
    from rapidfuzz.distance import Levenshtein

    old, new = ([s.model_dump_json() for s in each.segments] for each in (before, after))
    splices = [
        [first, past, [segment.model_dump() for segment in after.segments[start:end]]]
        for kind, first, past, start, end in Levenshtein.opcodes(old, new).as_list()
        if kind != "equal"
    ]
    was, fields = (each.model_dump(exclude=_DERIVED) for each in (before, after))
    return {"splices": splices, "fields": {k: v for k, v in fields.items() if v != was[k]}}


def changed(transcript: Transcript, change: Mapping[str, Any]) -> Transcript:
    segments = list(transcript.segments)
    for first, past, added in reversed(change["splices"]):
        segments[first:past] = map(Segment.model_validate, added)
    fields = dict(transcript) | change["fields"] | {"segments": segments}
    after = Transcript.model_validate(fields)
    return with_segments(after, segments, after.names)


def num_segments_in(change: Mapping[str, Any]) -> int:
    return sum(len(added) for _, _, added in change["splices"])
