"""Whisper's log-mel spectrogram, computed on the model's device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from speechmill_models.whisper.config import (
    SAMPLE_RATE,
    SAMPLES_PER_FRAME,
    WINDOW_FRAMES,
    WINDOW_SAMPLES,
)

_FFT_SIZE = 400
_LOG_FLOOR = -10.0
_LOG_RANGE = 8.0


class LogMel:
    def __init__(self, num_bins: int, device: torch.device) -> None:
        self._filters = torch.from_numpy(_slaney_filters(num_bins)).to(device)
        self._window = torch.hann_window(_FFT_SIZE, device=device)

    def __call__(self, clips: list[NDArray[np.float32]]) -> Tensor:
        """[rows, bins, frames], as if each clip were padded with silence to a whole window."""
        # Frames that see only silence all have one known value, so they are not computed.
        length = min(WINDOW_SAMPLES, max(map(len, clips)) + 2 * _FFT_SIZE)
        device = self._window.device
        if device.type == "cuda":
            length = WINDOW_SAMPLES  # every new length would cost a new FFT plan
        batch = torch.zeros(len(clips), length, device=device)
        for row, clip in enumerate(clips):
            batch[row, : len(clip)] = torch.from_numpy(clip)
        spectrum = torch.stft(
            batch, _FFT_SIZE, SAMPLES_PER_FRAME, window=self._window, return_complex=True
        )[..., :-1]
        power = spectrum.real.square() + spectrum.imag.square()
        mel = (self._filters @ power).clamp(min=10**_LOG_FLOOR).log10()
        mel = functional.pad(mel, (0, WINDOW_FRAMES - mel.shape[-1]), value=_LOG_FLOOR)
        return (mel.maximum(mel.amax((1, 2), keepdim=True) - _LOG_RANGE) + 4) / 4


def _slaney_filters(num_bins: int) -> NDArray[np.float32]:
    """Triangles of equal area on a scale that is linear up to 1 kHz (15 mels), then logarithmic."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, num_bins + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return np.asarray(triangles.clip(min=0) * 2 / (high - low), np.float32)
