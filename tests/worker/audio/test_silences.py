import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechmill_worker.audio.speech.silences import Shortened
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES
from speechmill_worker.audio.speech.windows import FRAME_SECONDS, Window

LEVELS = {"speech": 1, "missed": 0.2, "silence": 0.01}


@given(st.lists(st.tuples(st.sampled_from(list(LEVELS)), st.integers(1, 40)), min_size=1))
def test_only_silence_between_sounds_goes_and_times_come_back(runs):
    kinds = np.array([kind for kind, count in runs for _ in range(count)])
    levels = np.array([LEVELS[kind] for kind in kinds], np.float32)
    audio = levels.repeat(FRAME_SAMPLES)[:-100]
    short = Shortened.of(Window(0, audio, kinds == "speech"))
    assert np.array_equal(short.audio, levels[short.frames].repeat(FRAME_SAMPLES)[:-100])
    assert {0, *np.flatnonzero(kinds != "silence")} <= set(short.frames)
    for place, frame in enumerate(short.frames):
        times = short.in_window(place * FRAME_SECONDS, (place + 1) * FRAME_SECONDS)
        assert np.allclose(times, np.array([frame, frame + 1]) * FRAME_SECONDS)


def test_a_word_does_not_span_the_silence_that_was_cut():
    is_speech = np.array([True] * 20 + [False] * 60 + [True] * 20)
    short = Shortened.of(Window(0, is_speech.repeat(FRAME_SAMPLES).astype(np.float32), is_speech))
    assert len(short.frames) == 48
    assert np.allclose(short.in_window(0.4, 0.85), (0.4, 24 * FRAME_SECONDS))
