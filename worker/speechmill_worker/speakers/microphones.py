"""Tell speakers apart by how loud each word is in each channel. No model is needed."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from speechmill_models.words import letters
from speechmill_worker.audio.channels import Powers
from speechmill_worker.speakers.clustering import Floats, Labels, best_path
from speechmill_worker.speakers.pieces import Piece, pieces_of

_OWN_DECIBELS = 10  # over every other channel
_MIN_OWN_SHARE = 0.85  # of the speech. In the rest, people talk at once
_MIN_SPEAKER_SECONDS = 0.5
_ECHO_SECONDS = 0.5  # between a word and the same word in another channel
_MIN_ECHOES, _MIN_ECHO_SHARE = 3, 0.02  # fewer are two people who say "yes" at once
_SPREAD_DECIBELS = 6


def label_by_channel(words: Sequence[Piece], powers: Powers) -> Labels | None:
    """Of words that were read from the mix. None unless each channel has its own speaker."""
    if powers.num_channels < 2:
        return None
    pieces = pieces_of(words)
    decibels, seconds = _decibels(pieces, powers), np.array([piece.seconds for piece in pieces])
    second, first = np.sort(decibels)[:, -2:].T
    is_own = first - second >= _OWN_DECIBELS
    spoken = np.bincount(decibels.argmax(1), seconds * is_own, powers.num_channels)
    channels = np.flatnonzero(spoken >= _MIN_SPEAKER_SECONDS)
    if len(channels) < 2 or spoken.sum() < _MIN_OWN_SHARE * seconds.sum():
        return None
    heard = 10 ** (_decibels(words, powers)[:, channels] / 10)
    lengths = np.array([[word.seconds] for word in words], np.float32)
    return channels[best_path(words, heard / heard.sum(1, keepdims=True) * lengths)]


def picked_up(words: Sequence[Piece], powers: Powers) -> NDArray[np.bool_]:
    """Of words that were read from each channel: which are only another channel's, heard again."""
    decibels, found = _decibels(words, powers), np.zeros(len(words), bool)
    by_channel: dict[int, list[int]] = {}
    for place in sorted(range(len(words)), key=lambda place: _middle(words[place])):
        by_channel.setdefault(words[place].channel or 0, []).append(place)
    for channel, other in permutations(by_channel, 2):
        own, theirs = np.array(by_channel[channel]), by_channel[other]
        middles = [_middle(words[place]) for place in theirs]
        leads, is_near, is_echo = (
            np.zeros(len(own)),
            np.zeros(len(own), bool),
            np.zeros(len(own), bool),
        )
        for number, place in enumerate(own):
            word = words[place]
            first = bisect_left(middles, word.start - _ECHO_SECONDS)
            near = theirs[first : bisect_right(middles, word.end + _ECHO_SECONDS)]
            same = [each for each in near if letters(words[each].text) == letters(word.text)]
            twin = min(same, key=lambda each: abs(words[each].start - word.start), default=place)
            leads[number] = decibels[place, channel] - decibels[twin, other]
            is_near[number], is_echo[number] = bool(near), bool(same)
        is_theirs = leads < _balance(decibels[[*own, *theirs]][:, [channel, other]])
        is_echo &= is_theirs & ~found[own]
        if is_echo.sum() >= max(_MIN_ECHOES, _MIN_ECHO_SHARE * len(own)):
            # What a microphone picks up is also misheard, but it is as faint as the rest of it.
            is_faint = leads <= np.median(leads[is_echo]) + _SPREAD_DECIBELS
            found[own[is_echo | (is_theirs & is_near & is_faint)]] = True
    return found


def _balance(decibels: Floats) -> float:
    """The first channel's lead over the second, halfway between one speaker's and the other's.

    Microphones differ in gain. If only one person speaks, the louder one is taken to be theirs.
    """
    leads = decibels[:, 0] - decibels[:, 1]
    middle = float(np.percentile(leads, [2, 98]).mean())
    if leads.min() == leads.max():
        return 0
    low, high = np.median(leads[leads <= middle]), np.median(leads[leads >= middle])
    return float(low + high) / 2 if high - low >= 2 * _SPREAD_DECIBELS else 0


def _decibels(pieces: Sequence[Piece], powers: Powers) -> Floats:
    """[pieces, channels]"""
    return np.stack([powers.decibels(piece.start, piece.end) for piece in pieces])


def _middle(word: Piece) -> float:
    return (word.start + word.end) / 2
