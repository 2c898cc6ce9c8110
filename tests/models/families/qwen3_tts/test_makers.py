"""Against what the makers' package gave with the same weights; see record.py."""

import numpy as np
import pytest

from speechmill_models.families.qwen3_tts.codec import BLOCK_FRAMES, Playback
from speechmill_models.layers.mel import mel_filters
from tests.models.families.qwen3_tts.cases import (
    CASES,
    MAX_FRAMES,
    RECORDED,
    STRIDE,
    long_codes,
    recording,
)
from tests.models.families.qwen3_tts.speaking import load, request_for, serving, speak

TOLERANCE = 1e-5  # a third of the last bit of a 16-bit sample


@pytest.fixture(scope="module")
def makers():
    with np.load(RECORDED) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("kind", ["float32", "fixed"])
@pytest.mark.parametrize("model", CASES)
def test_codes_and_samples(families, makers, model, kind):
    family = families(model)
    with serving(family, kind) as engine:
        spoken = speak(engine, [request_for(family, case) for case in CASES[model]])
    for number, (frames, result) in enumerate(spoken):
        assert frames == makers[f"{model}.{number}.codes"].tolist()
        assert result.audio[::STRIDE] == pytest.approx(
            makers[f"{model}.{number}.audio"], abs=TOLERANCE
        )
        assert result.hit_token_limit or len(frames) < MAX_FRAMES


def test_the_cases_end_both_ways_and_are_neither_silent_nor_clipped(makers):
    lengths = [len(array) for name, array in makers.items() if name.endswith("codes")]
    assert min(lengths) < BLOCK_FRAMES < max(lengths) == MAX_FRAMES
    for audio in (array for name, array in makers.items() if name.endswith("audio")):
        assert 0.01 < audio.std() < abs(audio).max() < 1


def test_speaker_vectors(families, makers):
    encoder = load(families("base")).speaker_encoder
    for number, case in enumerate(CASES["base"]):
        vector = encoder.encode(recording(case.pitch)).numpy()
        assert vector == pytest.approx(makers[f"base.{number}.vector"], abs=TOLERANCE)


def test_mel_filters_are_librosas(makers):
    assert mel_filters(128, 1024, 24_000) == pytest.approx(makers["filters"], abs=1e-8)


def test_a_long_piece_in_bounded_blocks(families, makers):
    playback, frames = Playback(load(families("base")).codec), long_codes().tolist()
    for count in range(1, len(frames) + 1):
        playback.catch_up(frames[:count], is_last=count == len(frames))
    assert max(map(len, playback.blocks)) == BLOCK_FRAMES * 1920
    audio = np.concatenate(playback.blocks)
    assert audio[::STRIDE] == pytest.approx(makers["long.audio"], abs=TOLERANCE)
