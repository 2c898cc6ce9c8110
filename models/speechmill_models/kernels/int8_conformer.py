"""A conformer's own layers on the CPU, on windows that are joined end to end with no padding."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from speechmill_models.kernels.compiled import convolution
from speechmill_models.kernels.compiled.common import Floats
from speechmill_models.kernels.int8_attention import Distances, attend, pack_distances
from speechmill_models.kernels.int8_linear import int8_linear
from speechmill_models.kernels.interface import Affine, Linear, Mixer, Windows
from speechmill_models.kernels.padding import padded, trimmed

_MAX_FRAMES = 512  # at once: enough to pay for reading the weights, and few enough for the cache


class Int8Conformer:
    def group(self, lengths: Sequence[int]) -> list[list[int]]:
        groups: list[list[int]] = []
        for place in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            room = _MAX_FRAMES - lengths[place]
            if fits := [g for g in groups if sum(lengths[other] for other in g) <= room]:
                fits[0].append(place)
            else:
                groups.append([place])
        return groups

    def subsampling(
        self, first: Affine, stages: Sequence[tuple[Affine, Affine]]
    ) -> Callable[[Tensor, list[int]], tuple[Tensor, Windows]]:
        packed = [
            (_taps(*depthwise), int8_linear(weight.flatten(1), bias, None, "relu"))
            for depthwise, (weight, bias) in stages
        ]
        return partial(_subsample, len(first[1]), _taps(*first), packed)

    def relative_attention(self, keys: Tensor, bias: Tensor) -> Mixer:
        return partial(_attend, pack_distances(keys, bias))

    def gated_convolution(self, weight: Tensor, bias: Tensor) -> Mixer:
        return partial(_convolve, _taps(weight.T, bias))

    def split(self, x: Tensor, windows: Windows) -> list[Tensor]:
        return list(x[0].split(windows.lengths))


def _taps(weight: Tensor, bias: Tensor) -> Floats:
    """[channels, taps...] -> a row for each tap, and then the bias"""
    return padded(torch.cat([weight.flatten(1).T, bias[None]]).float())


def _subsample(
    num_channels: int,
    first: Floats,
    stages: Sequence[tuple[Floats, Linear]],
    features: Tensor,
    lengths: list[int],
) -> tuple[Tensor, Windows]:
    def halved(x: Floats, times: int) -> Floats:
        sizes = (-(-size >> times) for size in x.shape[:2])
        return torch.empty(*sizes, first.shape[1]).numpy()

    windows = []
    for row, length in zip(features, lengths, strict=True):
        x = row[:length]
        for number, (depthwise, pointwise) in enumerate(stages):
            if number:
                convolution.halve(given := padded(x), depthwise, out := halved(given, 1))
            else:
                given = x.contiguous().numpy()
                convolution.halve_twice(given, first, depthwise, out := halved(given, 2))
            x = pointwise(trimmed(out, num_channels))
        windows.append(x.flatten(1))
    return torch.cat(windows)[None], Windows(list(map(len, windows)))


def _attend(distances: Distances, qkv: Tensor, windows: Windows) -> Tensor:
    parts = padded(qkv[0])
    out = torch.empty(len(parts), *parts.shape[2:]).numpy()
    for start, end in pairwise(accumulate(windows.lengths, initial=0)):
        attend(parts[start:end], np.zeros(end - start, np.float32), out[start:end], distances)
    return trimmed(out, qkv.shape[4]).flatten(1)[None]


def _convolve(taps: Floats, x: Tensor, windows: Windows) -> Tensor:
    halves = padded(x[0].unflatten(1, (2, -1)))
    out = torch.empty(len(halves), halves.shape[2]).numpy()
    convolution.gated(halves, np.cumsum([0, *windows.lengths]), taps, out)
    return trimmed(out, x.shape[2] // 2)[None]
