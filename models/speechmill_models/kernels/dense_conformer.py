"""A conformer's own layers in plain torch, on batches that are padded and masked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.kernels.interface import Affine, Mixer, Windows
from speechmill_models.kernels.transfer import upload

_GPU_FRAMES, _HOST_FRAMES = 8192, 400  # at once, with the padding
_MIN_FILL = 0.7  # of a row, by its window
_ALIGNMENT = 16  # of a GPU's rows: fused attention copies other masks, and cuDNN plans each length


@dataclass(frozen=True)
class DenseConformer:
    device: torch.device
    dtype: torch.dtype

    def group(self, lengths: Sequence[int]) -> list[list[int]]:
        most = _GPU_FRAMES if self.device.type == "cuda" else _HOST_FRAMES
        groups: list[list[int]] = []
        for place in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            longest = lengths[groups[-1][0]] if groups else 0
            taken = longest * len(groups[-1]) if groups else most
            # A small batch leaves the device idle, so padding it costs nothing.
            is_wasteful = lengths[place] < _MIN_FILL * longest and 4 * taken > most
            if not groups or taken + longest > most or is_wasteful:
                groups.append([])
            groups[-1].append(place)
        return groups

    def subsampling(
        self, first: Affine, stages: Sequence[tuple[Affine, Affine]]
    ) -> Callable[[Tensor, list[int]], tuple[Tensor, Windows]]:
        placed = [(self._placed(*depthwise), self._placed(*point)) for depthwise, point in stages]
        return partial(_subsample, self._placed(*first), placed)

    def relative_attention(self, keys: Tensor, bias: Tensor) -> Mixer:
        return partial(_attend, *self._placed(keys.permute(1, 2, 0), bias.T[:, None]))

    def gated_convolution(self, weight: Tensor, bias: Tensor) -> Mixer:
        return partial(_convolve, *self._placed(weight.T[:, None, None], bias))

    def split(self, x: Tensor, windows: Windows) -> list[Tensor]:
        return [row[:length] for row, length in zip(x, windows.lengths, strict=True)]

    def _placed(self, weight: Tensor, bias: Tensor) -> Affine:
        first, second = (t.to(self.device, self.dtype).contiguous() for t in (weight, bias))
        return first, second


def _subsample(
    first: Affine, stages: list[tuple[Affine, Affine]], features: Tensor, lengths: list[int]
) -> tuple[Tensor, Windows]:
    def padding(x: Tensor, halvings: int) -> Tensor:
        return torch.arange(x.shape[2], device=x.device) << halvings >= limits

    limits = upload(lengths, features.device)[:, None]
    step = (_ALIGNMENT if features.is_cuda else 1) << (len(stages) + 1)
    x = functional.pad(features.to(first[0].dtype), (0, 0, 0, -features.shape[1] % step))
    x = x[:, :, :, None].permute(0, 3, 1, 2)  # with the channels last in memory
    x = functional.conv2d(x, *first, stride=2, padding=1).relu_()
    for halvings, (depthwise, pointwise) in enumerate(stages, 1):
        x.masked_fill_(padding(x, halvings)[:, None, :, None], 0)
        x = functional.conv2d(x, *depthwise, stride=2, padding=1, groups=x.shape[1])
        x = functional.conv2d(x, *pointwise).relu_()
    halvings = len(stages) + 1
    counts = [-(-length >> halvings) for length in lengths]
    return x.permute(0, 2, 3, 1).flatten(2), Windows(counts, padding(x, halvings))


def _attend(distances: Tensor, bias: Tensor, qkv: Tensor, windows: Windows) -> Tensor:
    assert windows.is_padding is not None
    num_rows, length, _, num_heads, _ = qkv.shape
    queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
    # One distance more than is needed, so that the product has an even width.
    near = slice(distances.shape[2] // 2 - length + 1, distances.shape[2] // 2 + length + 1)
    by_head = qkv[:, :, 0].flatten(0, 1).transpose(0, 1)
    logits = torch.baddbmm(bias[:, :, near], by_head, distances[:, :, near])
    width = logits.shape[2]
    # Each query's row starts one distance earlier than that of the query before.
    strides = length * width, num_rows * length * width, width - 1, 1
    shifted = logits.as_strided((num_rows, num_heads, length, length), strides, length - 1)
    mask = shifted.masked_fill(windows.is_padding[:, None, None], -torch.inf)
    mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
    return mixed.transpose(1, 2).flatten(2)


def _convolve(weight: Tensor, bias: Tensor, x: Tensor, windows: Windows) -> Tensor:
    assert windows.is_padding is not None
    x = functional.glu(x).masked_fill_(windows.is_padding[:, :, None], 0)
    edge = (0, weight.shape[3] // 2)
    x = functional.conv2d(x.mT[:, :, None], weight, bias, padding=edge, groups=len(weight))
    return functional.silu(x[:, :, 0].mT)
