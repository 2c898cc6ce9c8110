"""Weights in int8 with a scale for each output, and inputs in uint8, quantised as they come."""

import numpy as np
import torch
from torch import Tensor

from speechmill_models.kernels.compiled import blocks, linear
from speechmill_models.kernels.compiled.common import Bytes, Floats
from speechmill_models.kernels.compiled.sharing import team
from speechmill_models.kernels.compiled.tiles import BLOCK_WORDS, HAS_AMX, HAS_VNNI, PANEL, ROWS
from speechmill_models.kernels.compiled.vectors import LANES
from speechmill_models.kernels.interface import LAYER_NORM_EPSILON, Activation, Norm
from speechmill_models.kernels.padding import padded, round_up, trimmed, zeros

_NOTHING = np.empty((0, 0), np.float32)


class Int8Linear:
    _is_in_blocks = not HAS_VNNI

    def __init__(
        self, weight: Tensor, bias: Tensor | None, norm: Norm | None, activation: Activation
    ) -> None:
        self._num_outputs, self._num_inputs = weight.shape
        width, depth = map(round_up, weight.shape)
        num_words = depth // LANES * BLOCK_WORDS if self._is_in_blocks else depth // 4
        self._panels = zeros((width // PANEL, num_words, PANEL), np.int32)
        self._terms = zeros((3, width), np.float32)
        pack = blocks.pack if self._is_in_blocks else linear.pack
        pack(padded(weight.float()), self._panels, self._terms)
        if bias is not None:
            self._terms[linear.BIAS] = padded(bias.float())
        self._norm = _NOTHING if norm is None else padded(torch.stack(norm).float())
        self._activation = linear.ACTIVATIONS.index(activation)

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        rows = _matrix(x)
        codes = np.empty((round_up(len(rows), ROWS), rows.shape[1]), np.uint8)
        ranges = np.zeros(
            (len(codes), rows.shape[1] // LANES if self._is_in_blocks else 2), np.float32
        )
        quantize = blocks.quantize if self._is_in_blocks else linear.quantize
        quantize(rows, self._norm, LAYER_NORM_EPSILON, self._num_inputs, codes, ranges)
        added = _NOTHING if residual is None else _matrix(residual)
        y = self._multiply(codes, ranges[: len(rows)], added)
        return trimmed(y.reshape(*x.shape[:-1], -1), self._num_outputs)

    def _multiply(self, codes: Bytes, ranges: Floats, residual: Floats) -> Floats:
        y = torch.empty(len(ranges), self._terms.shape[1]).numpy()
        linear.multiply(
            team(), codes, ranges, self._panels, self._terms, self._activation, residual, y
        )
        return y


class AmxLinear(Int8Linear):
    """The same sums from oneDNN, which can use the matrix units of newer Xeons."""

    _is_in_blocks = False

    def __init__(
        self, weight: Tensor, bias: Tensor | None, norm: Norm | None, activation: Activation
    ) -> None:
        super().__init__(weight, bias, norm, activation)
        words = torch.from_numpy(self._panels).transpose(1, 2).flatten(0, 1).contiguous()
        del self._panels
        self._weights = (
            torch.ops.onednn.qlinear_prepack(words.view(torch.int8), None),
            torch.ones(len(words)),  # scales
            torch.zeros(len(words), dtype=torch.long),  # zero points
        )

    def _multiply(self, codes: Bytes, ranges: Floats, residual: Floats) -> Floats:
        inputs = torch.from_numpy(codes[: len(ranges)])
        y: Floats = torch.ops.onednn.qlinear_pointwise(
            inputs, 1.0, 0, *self._weights, None, 1.0, 0, torch.float32, "none", [], ""
        ).numpy()
        linear.finish(y, ranges, self._terms, self._activation, residual)
        return y


def int8_linear(
    weight: Tensor, bias: Tensor | None, norm: Norm | None, activation: Activation
) -> Int8Linear:
    return (AmxLinear if HAS_AMX else Int8Linear)(weight, bias, norm, activation)


def _matrix(x: Tensor) -> Floats:
    array = padded(x)
    return array.reshape(-1, array.shape[-1])
