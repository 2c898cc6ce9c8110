import numpy as np
import pytest

from speechmill_worker.audio.channels import Powers
from speechmill_worker.audio.speech.windows import FRAME_SECONDS
from speechmill_worker.speakers.microphones import label_by_channel, picked_up
from speechmill_worker.speakers.pieces import Piece

TURNS = [n // 5 % 2 for n in range(40)]  # who says each second's word


def powers(*levels):
    """From each channel's decibels in each second."""
    seconds = (np.arange(len(levels[0]) / FRAME_SECONDS - 1) * FRAME_SECONDS).astype(int)
    return Powers((10 ** (np.array(levels).T[seconds] / 10)).astype(np.float32))


def word(second, channel=None, text=None):
    return Piece(channel, second + 0.1, second + 0.9, text or f"w{second}", second, 1, True)


def heard(leak, gain=0):
    return [[-10 + gain * c + leak * (who != c) for who in TURNS] for c in (0, 1)]


def test_a_channel_for_each_person_labels_the_mix_and_a_stereo_room_does_not():
    words = list(map(word, range(40)))
    assert label_by_channel(words, powers(*heard(-20))).tolist() == TURNS
    assert label_by_channel(words, powers(*heard(-4))) is None
    assert label_by_channel(words, powers([-10] * 40, [-70] * 40)) is None


@pytest.mark.parametrize("gain", [0, -18])
def test_picked_up_words_go_also_if_misheard_and_talk_at_once_stays(gain):
    own = [word(second, who) for second, who in enumerate(TURNS)]
    echoes = [word(n, 1 - who, "misheard" if n % 4 == 0 else None) for n, who in enumerate(TURNS)]
    levels = heard(-14, gain)
    levels[1][2], echoes[2] = -11 + gain, word(2, 1, "wait")
    found = picked_up([*own, *echoes], powers(*levels))
    assert np.flatnonzero(~found).tolist() == [*range(40), 42]


def test_a_quiet_reply_stays_where_nothing_is_picked_up():
    words = [*(word(second, who) for second, who in enumerate(TURNS)), word(2, 1, "w2")]
    assert not picked_up(words, powers(*heard(-40))).any()
