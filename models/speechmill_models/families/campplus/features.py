"""Kaldi's log filterbanks, as CAM++ was trained on them, on the model's device."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speechmill_models.kernels.transfer import upload
from speechmill_models.recognition import SAMPLE_RATE, SAMPLES_PER_FRAME

NUM_BINS, WINDOW_SIZE = 80, 400
_FFT_SIZE = 512
_PRE_EMPHASIS = 0.97
_LOWEST_HERTZ = 20


def num_frames(clip: NDArray[np.float32]) -> int:
    return 1 + (len(clip) - WINDOW_SIZE) // SAMPLES_PER_FRAME


class Features:
    def __init__(self, device: torch.device) -> None:
        self._window = torch.hann_window(WINDOW_SIZE, periodic=False, device=device) ** 0.85
        # librosa's triangles are straight in hertz, and Kaldi's in mels.
        ends = (math.log1p(hertz / 700) for hertz in (_LOWEST_HERTZ, SAMPLE_RATE / 2))
        peaks = torch.linspace(*ends, steps=NUM_BINS + 2, dtype=torch.float64)  # type: ignore[call-overload]
        mels = torch.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE, dtype=torch.float64).div(700).log1p()
        distances = (mels[:, None] - peaks[1:-1]).abs() / (peaks[1] - peaks[0])
        self._filters = (1 - distances).clamp(min=0).float().to(device)

    def __call__(self, clips: list[NDArray[np.float32]], length: int) -> Tensor:
        """[clips, length, bins]. Each has its mean taken off, and repeats to fill its row."""
        device, size = self._window.device, WINDOW_SIZE + (length - 1) * SAMPLES_PER_FRAME
        audio = upload(np.stack([np.resize(clip, size) for clip in clips]), device)
        frames = audio.unfold(1, WINDOW_SIZE, SAMPLES_PER_FRAME)
        frames = frames - frames.mean(2, keepdim=True)
        frames = frames - _PRE_EMPHASIS * torch.cat([frames[..., :1], frames[..., :-1]], 2)
        spectrum = torch.fft.rfft(frames * self._window, _FFT_SIZE)
        power = spectrum.real.square() + spectrum.imag.square()
        logs = (power @ self._filters).clamp_(min=torch.finfo(torch.float32).eps).log_()
        counts = upload([num_frames(clip) for clip in clips], device)[:, None, None]
        places = torch.arange(length, device=device)[:, None]
        logs -= (logs * (places < counts)).sum(1, keepdim=True) / counts
        rows: Tensor = logs.take_along_dim(places % counts, 1)
        return rows
