"""Speech under steady noise, and two people at once."""

import numpy as np
import pytest
from scipy import signal

from harness.media import RATE
from speechmill_worker.audio.speech.overlap import overlaps
from speechmill_worker.audio.speech.steady_noise import with_second_look
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.audio.speech.windows import cut_windows

NOISES = {
    "buzz": lambda times: signal.sawtooth(2 * np.pi * 59.9 * times),
    "hum": lambda times: sum(np.sin(2 * np.pi * 50 * n * times) / n for n in (1, 2, 3, 5, 7)),
}


def seconds_read(audio):
    detector, audio = SpeechDetector(), (0.1 * audio / audio.std()).astype(np.float32)
    windows = cut_windows(with_second_look(detector, detector.score([audio])))
    return sum(window.speech_seconds() for window in windows)


@pytest.mark.parametrize("kind", NOISES)
def test_speech_far_under_a_steady_noise_is_found_and_the_noise_alone_is_not(lighthouse, kind):
    noise = NOISES[kind](np.arange(len(lighthouse)) / RATE)
    mixed = noise / noise.std() + 0.1 * lighthouse / lighthouse.std()
    assert seconds_read(mixed) > 0.8 * seconds_read(lighthouse)
    assert seconds_read(noise) == 0


def test_two_voices_are_found_only_where_both_speak(lighthouse):
    first = lighthouse[: 25 * RATE]
    higher = signal.resample_poly(lighthouse[-12 * RATE :], 3, 4).astype(np.float32)
    assert overlaps(first) == overlaps(higher) == overlaps(np.zeros(2 * RATE, np.float32)) == ()
    found = overlaps(first + np.pad(higher, 8 * RATE))
    assert found
    assert all(7 < start < end < 18 for start, end in found)
