from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.media import RATE, silence
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES, SpeechDetector
from speechmill_worker.audio.speech.windows import cut_windows


def cut(probabilities, block_frames=256, short_by=0):
    """Each sample's value is its index, so a window shows where it came from."""
    audio = np.arange(len(probabilities) * FRAME_SAMPLES - short_by, dtype=np.float32)
    blocks = (
        (
            audio[i * FRAME_SAMPLES :][: block_frames * FRAME_SAMPLES],
            probabilities[i:][:block_frames],
        )
        for i in range(0, len(probabilities), block_frames)
    )
    return list(cut_windows(blocks))


def runs(*pairs):
    return np.concatenate([np.full(count, value, np.float32) for value, count in pairs])


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.3, 0.9]), st.integers(8, 1200)), min_size=1, max_size=12
    ),
    st.integers(50, 2000),
    st.integers(0, FRAME_SAMPLES - 1),
)
def test_windows_hold_the_speech_once_at_its_exact_place(pairs, block_frames, short_by):
    probabilities = runs(*pairs)
    windows = cut(probabilities, block_frames, short_by)
    covered = np.zeros(len(probabilities), bool)
    for window in windows:
        assert 0 < window.seconds <= 30
        assert window.audio[[0, -1]].tolist() == [window.start_sample, window.end_sample - 1]
        covered[window.start_sample // FRAME_SAMPLES :][: len(window.speech)] = True
    assert covered[probabilities > 0.5].all()
    for a, b in pairwise(windows):
        shared = (a.trail_frames + b.lead_frames) * FRAME_SAMPLES
        assert a.end_sample - shared <= b.start_sample
        if a.trail_frames and b.lead_frames and b.start_sample < a.end_sample:
            assert a.end_sample - shared == b.start_sample
    spans = [(w.start_sample, w.end_sample) for w in cut(probabilities, 256, short_by)]
    assert [(w.start_sample, w.end_sample) for w in windows] == spans


def test_the_cut_falls_in_the_pause_between_sentences():
    first, second = cut(runs((1, 700), (0, 20), (1, 150), (0, 3), (1, 300)))
    assert first.end_sample == second.start_sample == 710 * FRAME_SAMPLES


def test_real_speech_is_found_and_long_silence_is_not(welcome):
    audio = np.concatenate([silence(40), welcome, silence(10), welcome])
    first, second = cut_windows(SpeechDetector().score(np.array_split(audio, 37)))
    assert first.start_sample / RATE == pytest.approx(39.6, abs=0.3)
    assert second.start_sample / RATE == pytest.approx(49.6 + len(welcome) / RATE, abs=0.3)
    np.testing.assert_array_equal(first.audio, audio[first.start_sample : first.end_sample])
