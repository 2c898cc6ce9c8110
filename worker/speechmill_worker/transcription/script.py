"""Write Mandarin in one script. The models change between the two as they please."""

from itertools import accumulate, pairwise

from speechmill.transcript.chinese import converter
from speechmill.transcript.document import Segment

_CONVERSIONS = {"simplified": "t2s", "traditional": "s2tw"}


def convert(segment: Segment, script: str) -> None:
    """Its words are converted together, since a character's form depends on its neighbours."""
    if segment.language != "zh":
        return
    converted = converter(_CONVERSIONS[script]).convert
    segment.text, texts = converted(segment.text), [word.word for word in segment.words]
    whole, edges = converted("".join(texts)), [0, *accumulate(map(len, texts))]
    for word, (start, end) in zip(segment.words, pairwise(edges), strict=True):
        word.word = whole[start:end] if len(whole) == edges[-1] else converted(word.word)
