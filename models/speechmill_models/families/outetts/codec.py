"""WavTokenizer's decoder: codes to a spectrum for each, and those to samples. Always in float32."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from speechmill_models.families.outetts.codec_file import CodecFile
from speechmill_models.families.outetts.config import CODEBOOK_SIZE, SAMPLES_PER_CODE

_OVERLAP = 4  # frames that cover each sample
_FRAME = _OVERLAP * SAMPLES_PER_CODE
_NUM_BLOCKS, _NUM_GROUPS, _NUM_BANDWIDTHS = 12, 32, 4
_EPSILON = 1e-6
_MAX_MAGNITUDE = 100

Layer = Callable[[Tensor], Tensor]  # on [codes, channels]


class Codec:
    def __init__(self, path: Path, device: torch.device) -> None:
        file = CodecFile(path, device)
        depth, width = file.size("codebook_weights", -1), file.size("backbone.embed.weight", 0)
        hidden = file.size("backbone.convnext.0.pwconv1.weight", 0)
        self._codebook = file.take("codebook_weights", CODEBOOK_SIZE, depth)
        self._layers = [
            _convolution(file, "backbone.embed", width, depth, 7),
            *(_residual(file, f"backbone.pos_net.{n}", width) for n in (0, 1)),
            _attention(file, "backbone.pos_net.2", width),
            *(_residual(file, f"backbone.pos_net.{n}", width) for n in (3, 4)),
            _group_norm(file, "backbone.pos_net.5", width),
            _bandwidth_norm(file, "backbone.norm", width),
            *(_convnext(file, f"backbone.convnext.{n}", width, hidden) for n in range(_NUM_BLOCKS)),
            _layer_norm(*file.affine("backbone.final_layer_norm", width)),
        ]
        self._head = file.affine("head.out", _FRAME + 2, width)
        self._window = file.take("head.istft.window", _FRAME)
        file.check_all_taken()

    def decode(self, codes: list[int]) -> NDArray[np.float32]:
        """One whole utterance: norms and attention span all of it, so padding would be heard."""
        if not codes:
            return np.zeros(0, np.float32)
        x = self._codebook[codes]
        for layer in self._layers:
            x = layer(x)
        loudness, phase = functional.linear(x, *self._head).chunk(2, -1)
        spectra = torch.polar(loudness.exp().clamp(max=_MAX_MAGNITUDE), phase)
        frames = torch.fft.irfft(spectra) * self._window
        samples = _overlap(frames) / _overlap(self._window.square().expand_as(frames))
        return samples.cpu().numpy()


def _overlap(frames: Tensor) -> Tensor:
    """Add up frames that lie a code apart, each with its middle on its code's."""
    total = frames.new_zeros(len(frames) + _OVERLAP - 1, SAMPLES_PER_CODE)
    for shift, part in enumerate(frames.chunk(_OVERLAP, -1)):
        total[shift : shift + len(frames)] += part
    margin = (_FRAME - SAMPLES_PER_CODE) // 2
    return total.flatten()[margin:-margin]


def _convolution(file: CodecFile, name: str, outputs: int, inputs: int, size: int) -> Layer:
    """As a product with neighbouring rows laid end to end, which needs no plan for each length."""
    weight, bias = file.affine(name, outputs, inputs, size)
    weight = weight.transpose(1, 2).flatten(1)
    return lambda x: functional.linear(torch.cat(_neighbours(x, size), -1), weight, bias)


def _neighbours(x: Tensor, size: int) -> list[Tensor]:
    padded = functional.pad(x, (0, 0, size // 2, size // 2))
    return [padded[shift : shift + len(x)] for shift in range(size)]


def _layer_norm(weight: Tensor, bias: Tensor) -> Layer:
    return lambda x: functional.layer_norm(x, weight.shape, weight, bias, _EPSILON)


def _bandwidth_norm(file: CodecFile, name: str, width: int) -> Layer:
    """It has weights for four bandwidths, of which the makers use the first."""
    parts = (file.take(f"{name}.{p}.weight", _NUM_BANDWIDTHS, width) for p in ("scale", "shift"))
    return _layer_norm(*(part[0] for part in parts))


def _group_norm(file: CodecFile, name: str, width: int) -> Layer:
    weight, bias = file.affine(name, width)
    return lambda x: functional.group_norm(x.T[None], _NUM_GROUPS, weight, bias, _EPSILON)[0].T


def _residual(file: CodecFile, name: str, width: int) -> Layer:
    norms = [_group_norm(file, f"{name}.norm{n}", width) for n in (1, 2)]
    convolutions = [_convolution(file, f"{name}.conv{n}", width, width, 3) for n in (1, 2)]

    def layer(x: Tensor) -> Tensor:
        y = x
        for norm, convolution in zip(norms, convolutions, strict=True):
            y = convolution(functional.silu(norm(y)))
        return x + y

    return layer


def _attention(file: CodecFile, name: str, width: int) -> Layer:
    norm = _group_norm(file, f"{name}.norm", width)
    *parts, merge = (
        _convolution(file, f"{name}.{part}", width, width, 1)
        for part in ("q", "k", "v", "proj_out")
    )

    def layer(x: Tensor) -> Tensor:
        y = norm(x)
        queries, keys, values = (part(y) for part in parts)
        return x + merge((queries @ keys.T * width**-0.5).softmax(-1) @ values)

    return layer


def _convnext(file: CodecFile, name: str, width: int, hidden: int) -> Layer:
    weight, bias = file.affine(f"{name}.dwconv", width, 1, 7)
    taps = weight[:, 0].T.contiguous()
    norm = _bandwidth_norm(file, f"{name}.norm", width)
    expand = file.affine(f"{name}.pwconv1", hidden, width)
    contract = file.affine(f"{name}.pwconv2", width, hidden)
    gain = file.take(f"{name}.gamma", width)

    def layer(x: Tensor) -> Tensor:
        y = bias.repeat(len(x), 1)
        for rows, tap in zip(_neighbours(x, len(taps)), taps, strict=True):
            y.addcmul_(rows, tap)
        y = functional.gelu(functional.linear(norm(y), *expand))
        return torch.addcmul(x, functional.linear(y, *contract), gain)

    return layer
