"""Find where the language changes inside a window."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from speechmill_worker.audio.speech.windows import FRAME_SECONDS, Window, middle

SURE_PROBABILITY, UNSURE_PROBABILITY = 0.9, 0.5
CONFIDENCE_MARGIN = 0.1  # by which text in a doubtful language must beat that in the expected one
MIN_SECONDS = 3.0  # of speech, for a language to count as another
_MIN_STRETCH_SECONDS = 1.0
_MIN_LIKELY_SECONDS = 2.0  # of speech, times the probability of its language
_MAX_STRETCH_SECONDS = 6.0
_OTHER = ""

Stretch = tuple[float, float]


def stretches(window: Window) -> tuple[Stretch, ...]:
    """The window from pause to pause. None if it is too short for two languages."""
    if window.speech_seconds() < 2 * MIN_SECONDS:
        return ()
    edges = [0.0, window.seconds]
    for pause in sorted(window.pauses(), key=len, reverse=True):
        place = bisect(edges, cut := middle(pause) * FRAME_SECONDS)
        sides = (edges[place - 1], cut), (cut, edges[place])
        if min(window.speech_seconds(*side) for side in sides) >= _MIN_STRETCH_SECONDS:
            edges.insert(place, cut)
    return tuple(
        (start + (end - start) * n / count, start + (end - start) * (n + 1) / count)
        for start, end in pairwise(edges)
        for count in [math.ceil((end - start) / _MAX_STRETCH_SECONDS)]
        for n in range(count)
    )


def by_language(
    window: Window, spans: Sequence[Stretch], probabilities: Sequence[Mapping[str, float]]
) -> list[Window]:
    """The window, cut wherever its language seems to change."""
    if not probabilities:
        return [window]
    weights = [window.speech_seconds(*span) for span in spans]
    # A passage may be plainly in none of the clear languages, and yet in no one other.
    known = {language for language, _ in _clear_runs(weights, probabilities)}
    probabilities = [
        {**kept, _OTHER: max(1e-3, 1 - sum(kept.values()))}
        for each in probabilities
        for kept in [{language: each[language] for language in sorted(known & each.keys())}]
    ]
    clear = _clear_runs(weights, probabilities)

    def fit(language: str, numbers: range) -> float:
        return sum(weights[n] * math.log(probabilities[n].get(language, 1e-3)) for n in numbers)

    parts, rest, done = [], window, 0
    for (before, earlier), (after, later) in pairwise(clear):
        if before != after:
            low, high = earlier[0], later[-1] + 1
            fits = {
                n: fit(before, range(low, n)) + fit(after, range(n, high))
                for n in range(earlier[-1] + 1, later[0] + 1)
            }
            frame = round(spans[max(fits, key=fits.__getitem__)][0] / FRAME_SECONDS)
            (part, rest), done = rest.split(frame - done), frame
            parts.append(part)
    return [*parts, rest]


def _clear_runs(
    weights: Sequence[float], probabilities: Sequence[Mapping[str, float]]
) -> list[tuple[str, list[int]]]:
    """Each language that leads in enough speech on end, with the numbers of those stretches."""
    tops = [max(each, key=each.__getitem__) for each in probabilities]
    clear = []
    for language, group in groupby(range(len(tops)), tops.__getitem__):
        run = list(group)
        likely = sum(weights[n] * probabilities[n][language] for n in run)
        least = MIN_SECONDS if language == _OTHER else _MIN_LIKELY_SECONDS
        if likely >= least and 2 * likely >= sum(weights[n] for n in run):
            clear.append((language, run))
    return clear
