"""Which of the encoder's positions to compute.

Whisper was trained on whole 30 s windows, and breaks if the padding is cut off. It does not break
if only every k-th padding position is kept and attention weighs each of those k times.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from speechmill_models.families.whisper.config import SAMPLES_PER_POSITION, WINDOW_POSITIONS
from speechmill_models.kernels.transfer import upload

_MARGIN_POSITIONS = 50  # padding that is kept whole, straight after the audio
_MAX_SHALLOW_LAYERS = 12


@dataclass(frozen=True)
class Layout:
    """The kept positions of a batch, padded to its longest row."""

    positions: Tensor  # [rows, length]
    bias: Tensor  # [rows, length]: 0, log k for a thinned position, -inf past the row's end
    lengths: Tensor  # [rows]
    frames: Tensor  # [count]: those of the spectrogram that any kept position is made from
    taps: Tensor  # [rows, length, 3]: each position's frames among them, from 1; 0 is the edge
    is_whole: bool  # no row is thinned, so the bias is all zero


def choose_stride(encoder_layers: int) -> int:
    """Deep encoders bear less: at 16, large-v3-turbo repeats words in short clips."""
    return 16 if encoder_layers <= _MAX_SHALLOW_LAYERS else 7


def num_whole_positions(num_samples: int, stride: int) -> int:
    """How many leading positions are all kept. WINDOW_POSITIONS if nothing would be thinned."""
    spare = WINDOW_POSITIONS - math.ceil(num_samples / SAMPLES_PER_POSITION) - _MARGIN_POSITIONS
    step = 2 * stride  # libraries build and keep a kernel for each length that they meet
    return WINDOW_POSITIONS - max(0, spare) // step * step


def lay_out(
    whole_counts: list[int], stride: int, device: torch.device, dtype: torch.dtype
) -> Layout:
    thinned = [np.arange(WINDOW_POSITIONS - 1, n - 1, -stride)[::-1] for n in whole_counts]
    lengths = [count + len(rest) for count, rest in zip(whole_counts, thinned, strict=True)]
    positions = np.zeros((len(lengths), max(lengths)), np.int64)
    bias = np.full(positions.shape, -np.inf, np.float32)
    for row, (count, length) in enumerate(zip(whole_counts, lengths, strict=True)):
        positions[row, :length] = np.concatenate([np.arange(count), thinned[row]])
        bias[row, :count] = 0
        bias[row, count:length] = math.log(stride)
    taps = 2 * positions[:, :, None] + np.arange(3)
    is_used = np.bincount(taps.ravel()) > 0
    return Layout(
        upload(positions, device),
        upload(bias, device).to(dtype),
        upload(lengths, device),
        upload(np.flatnonzero(is_used[1:]), device),
        upload(is_used.cumsum()[taps] - 1, device),
        is_whole=min(whole_counts) == WINDOW_POSITIONS,
    )
