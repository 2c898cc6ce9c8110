import numpy as np
import pytest

from harness.media import decode
from speechmill_models.families.campplus.files import FILE
from speechmill_models.families.campplus.runner import CampplusRunner
from speechmill_models.kernels.choice import choose_kernels, has_int8

CLIPS = "1272/1272-128104-0000.mp3", "1272/1272-128104-0001.mp3", "1462/1462-170138-0000.mp3"


def embed(runner, clips):
    runner.prefill(sequences := list(map(runner.open, clips)))
    return np.stack(list(map(runner.result, sequences)))


@pytest.mark.parametrize("precision", ["float32", *["int8"] * has_int8()])
def test_it_gives_the_makers_cosines_whatever_the_batch(speech_sets, speaker_model, precision):
    runner = CampplusRunner(speaker_model / FILE, choose_kernels("cpu", precision))
    clips = [decode(speech_sets / "clips" / name)[0] for name in CLIPS]
    first, same, other = embed(runner, clips)
    assert (first @ same, first @ other) == pytest.approx((0.84, 0.14), abs=0.02)
    odd = [clips[0][:0], clips[0][:9], np.zeros(8000, np.float32), clips[0][::-1], clips[0]]
    mixed = embed(runner, odd)
    assert np.isfinite(mixed).all()
    assert mixed[-1] @ first > 0.9999
