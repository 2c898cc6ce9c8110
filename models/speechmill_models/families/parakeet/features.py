"""Parakeet's log-mel spectrogram, on the model's device."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speechmill_models.kernels.transfer import upload
from speechmill_models.layers.mel import mel_filters
from speechmill_models.recognition import SAMPLE_RATE, SAMPLES_PER_FRAME

_FFT_SIZE, _WINDOW_SIZE = 512, 400
_PRE_EMPHASIS = 0.97
_LOG_GUARD, _EPSILON = 2**-24, 1e-5


def num_frames(audio: NDArray[np.float32]) -> int:
    """With fewer than two there would be no deviation to divide by."""
    return max(2, len(audio) // SAMPLES_PER_FRAME)


class Features:
    def __init__(self, num_bins: int, device: torch.device) -> None:
        self._filters = torch.from_numpy(mel_filters(num_bins, _FFT_SIZE, SAMPLE_RATE)).to(device)
        self._window = torch.hann_window(_WINDOW_SIZE, periodic=False, device=device)

    def __call__(self, clips: list[NDArray[np.float32]]) -> Tensor:
        """[clips, frames, bins]. Each is normalised over its own frames, and is 0 past them."""
        device = self._window.device
        # In whole seconds: on CUDA every new length costs a new FFT plan.
        length = -(-max(map(len, clips)) // SAMPLE_RATE) * SAMPLE_RATE
        batch = torch.zeros(len(clips), length + 1, pin_memory=device.type == "cuda")
        for row, clip in zip(batch.numpy(), clips, strict=True):
            row[1 : len(clip) + 1] = clip
        audio = batch.to(device, non_blocking=device.type == "cuda")
        sizes = upload([[len(clip), num_frames(clip)] for clip in clips], device)
        audio = audio[:, 1:] - _PRE_EMPHASIS * audio[:, :-1]
        audio.masked_fill_(torch.arange(length, device=device) >= sizes[:, :1], 0)
        spectrum = torch.stft(
            audio,
            _FFT_SIZE,
            SAMPLES_PER_FRAME,
            _WINDOW_SIZE,
            self._window,
            pad_mode="constant",
            return_complex=True,
        ).mT[:, : max(map(num_frames, clips))]
        power = spectrum.real.square() + spectrum.imag.square()
        logs = (power @ self._filters.T).add_(_LOG_GUARD).log_()
        counts = sizes[:, 1, None, None]
        is_padding = torch.arange(logs.shape[1], device=device)[:, None] >= counts
        logs.masked_fill_(is_padding, 0)
        logs.sub_(logs.sum(1, keepdim=True) / counts).masked_fill_(is_padding, 0)
        deviation = (logs.square().sum(1, keepdim=True) / (counts - 1)).sqrt()
        return logs.div_(deviation + _EPSILON)
