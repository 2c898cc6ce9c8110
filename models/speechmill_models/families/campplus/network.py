"""CAM++: 2-D convolutions, densely connected time-delay layers, and statistics over time.

Every batch norm is folded into its neighbour. After the head, tensors are [clips, frames, width].
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.kernels.interface import Kernels

_BLOCKS = (12, 1), (24, 2), (16, 2)  # the number of layers, and their dilation
_GROWTH = 32
_CONTEXT_FRAMES = 100
_EPSILON = 1e-5

State = Mapping[str, Tensor]


def _norm(state: State, name: str) -> tuple[Tensor, Tensor]:
    """A batch norm, as a scale and a shift."""
    scale = state.get(f"{name}.weight", 1) * (state[f"{name}.running_var"] + _EPSILON).rsqrt()
    return scale, state.get(f"{name}.bias", 0) - scale * state[f"{name}.running_mean"]


def _folded(state: State, layer: str, norm: str) -> tuple[Tensor, Tensor]:
    weight, (scale, shift) = state[f"{layer}.weight"], _norm(state, norm)
    return weight * scale.view(-1, *[1] * (weight.dim() - 1)), shift


class _Convolution:
    """On [clips, channels, frames, bins]. The makers' has the last two the other way round."""

    def __init__(self, state: State, layer: str, norm: str, stride: int = 1) -> None:
        weight, self._bias = _folded(state, layer, norm)
        self._weight = weight.mT.contiguous(memory_format=torch.channels_last)
        self._stride = 1, stride

    def __call__(self, x: Tensor) -> Tensor:
        padding = self._weight.shape[-1] // 2
        return functional.conv2d(x, self._weight, self._bias, self._stride, padding)


class _Residual:
    def __init__(self, state: State, name: str, stride: int) -> None:
        self._first = _Convolution(state, f"{name}.conv1", f"{name}.bn1", stride)
        self._second = _Convolution(state, f"{name}.conv2", f"{name}.bn2")
        shortcut = f"{name}.shortcut.0", f"{name}.shortcut.1"
        self._shortcut = _Convolution(state, *shortcut, stride) if stride > 1 else None

    def __call__(self, x: Tensor) -> Tensor:
        y = self._second(self._first(x).relu_())
        return y.add_(self._shortcut(x) if self._shortcut else x).relu_()


class _Head:
    def __init__(self, state: State) -> None:
        self._first = _Convolution(state, "head.conv1", "head.bn1")
        self._blocks = [
            _Residual(state, f"head.layer{layer}.{number}", 2 - number)
            for layer in (1, 2)
            for number in (0, 1)
        ]
        self._last = _Convolution(state, "head.conv2", "head.bn2", 2)

    def __call__(self, features: Tensor) -> Tensor:
        """[clips, frames, bins] -> [clips, frames, channels * bins / 8]"""
        x = self._first(features[..., None].permute(0, 3, 1, 2)).relu_()
        for block in self._blocks:
            x = block(x)
        return self._last(x).relu_().transpose(1, 2).flatten(2)


class _Bottleneck:
    """Batch norm, ReLU and a linear layer, and then the batch norm and ReLU that `after` names."""

    def __init__(
        self, state: State, kernels: Kernels, norm: str, layer: str, after: str | None
    ) -> None:
        self._scale, self._shift = _norm(state, f"{norm}.batchnorm")
        weight, bias = state[f"{layer}.weight"], None
        if after:
            weight, bias = _folded(state, layer, f"{after}.batchnorm")
        self._linear = kernels.linear(weight[..., 0], bias, activation="relu" if after else None)

    def __call__(self, x: Tensor) -> Tensor:
        return self._linear(torch.addcmul(self._shift, x, self._scale).relu_())


class _Layer:
    """A convolution over three frames, masked by what the clip and its stretch hold as a whole."""

    def __init__(self, state: State, kernels: Kernels, name: str, dilation: int) -> None:
        parts = (f"{name}.{part}" for part in ("nonlinear1", "linear1", "nonlinear2"))
        self._bottleneck = _Bottleneck(state, kernels, *parts)
        taps = state[f"{name}.cam_layer.linear_local.weight"].permute(2, 0, 1).flatten(0, 1)
        self._taps, self._dilation = kernels.linear(taps, None), dilation
        self._masks = [
            (state[f"{layer}.weight"][..., 0], state[f"{layer}.bias"])
            for layer in (f"{name}.cam_layer.linear1", f"{name}.cam_layer.linear2")
        ]

    def __call__(self, x: Tensor, out: Tensor) -> None:
        x, step = self._bottleneck(x), self._dilation
        earlier, y, later = self._taps(x).chunk(3, 2)
        y[:, step:] += earlier[:, :-step]
        y[:, :-step] += later[:, step:]
        mean = x.mean(1, keepdim=True)
        for part, its_y, its_out in zip(
            *(t.split(_CONTEXT_FRAMES, 1) for t in (x, y, out)), strict=True
        ):
            context = mean + (mean if part.shape == x.shape else part.mean(1, keepdim=True))
            hidden = functional.linear(context, *self._masks[0]).relu_()
            torch.mul(its_y, functional.linear(hidden, *self._masks[1]).sigmoid_(), out=its_out)


class Network:
    def __init__(self, state: State, kernels: Kernels) -> None:
        self.head = _Head(state)
        weight, bias = _folded(state, "xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm")
        self._num_taps = weight.shape[2]
        self._entry = kernels.linear(weight.mT.flatten(1), bias, activation="relu")
        self._blocks = []
        for number, (count, dilation) in enumerate(_BLOCKS, 1):
            names = (f"xvector.block{number}.tdnnd{n}" for n in range(1, count + 1))
            transit = f"xvector.transit{number}.nonlinear", f"xvector.transit{number}.linear"
            after = "xvector.out_nonlinear" if number == len(_BLOCKS) else None
            layers = [_Layer(state, kernels, name, dilation) for name in names]
            self._blocks.append((layers, _Bottleneck(state, kernels, *transit, after)))
        weight, bias = _folded(state, "xvector.dense.linear", "xvector.dense.nonlinear.batchnorm")
        self._exit = weight[..., 0], bias

    def embed(self, x: Tensor) -> Tensor:
        """From the head's output to [clips, 192], of length 1."""
        margin = self._num_taps // 2
        spans = functional.pad(x, (0, 0, margin, margin)).unfold(1, self._num_taps, 2)
        x = self._entry(spans.mT.flatten(2))
        for layers, transit in self._blocks:
            width, x = x.shape[2], functional.pad(x, (0, _GROWTH * len(layers)))
            for layer in layers:
                layer(x[..., :width], x[..., width : width + _GROWTH])
                width += _GROWTH
            x = transit(x)
        statistics = torch.cat([x.mean(1), x.std(1)], 1)
        return functional.normalize(functional.linear(statistics, *self._exit))
