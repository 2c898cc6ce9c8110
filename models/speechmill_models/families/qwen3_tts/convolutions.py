"""The codec's causal layers. Signals are [time, channels], and may come a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.weights import Weights

Memory = dict[object, Tensor]  # what each layer keeps of one signal's past
Layer = Callable[[Tensor, Memory], Tensor]


@dataclass(frozen=True)
class Source:
    """The tensors under one name, in float32: a narrower type would be heard as noise."""

    weights: Weights
    device: torch.device
    name: str

    def __truediv__(self, part: str | int) -> "Source":
        return Source(self.weights, self.device, f"{self.name}.{part}")

    def take(self, part: str, *shape: int) -> Tensor:
        return self.weights.take(f"{self.name}.{part}", *shape).to(self.device, torch.float32)

    def affine(self, *shape: int) -> tuple[Tensor, Tensor]:
        return self.take("weight", *shape), self.take("bias", shape[0])


class Convolution:
    def __init__(self, weight: Tensor, bias: Tensor, dilation: int = 1) -> None:
        # As an image of one row with the channels last, a signal needs no transposing.
        self._weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self._bias = bias
        self._dilation = dilation
        self._reach = (weight.shape[2] - 1) * dilation

    def __call__(self, x: Tensor, memory: Memory) -> Tensor:
        if not self._reach:
            return functional.linear(x, self._weight.flatten(1), self._bias)
        past = memory[self] if self in memory else x.new_zeros(self._reach, x.shape[1])
        x = torch.cat([past, x])
        memory[self] = x[-self._reach :].clone()
        y = functional.conv2d(
            x[None, None].permute(0, 3, 1, 2),
            self._weight,
            self._bias,
            dilation=(1, self._dilation),
            groups=x.shape[1] // self._weight.shape[1],
        )
        return y[0, :, 0].T


class Upsampling:
    """A transposed convolution, as a plain one that makes `rate` steps side by side."""

    def __init__(self, source: Source, inputs: int, outputs: int, rate: int, taps: int) -> None:
        weight = source.take("weight", inputs, outputs, taps * rate).unflatten(2, (taps, rate))
        weight = weight.flip(2).permute(3, 1, 0, 2).flatten(0, 1)  # [rate * outputs, inputs, taps]
        self._convolve = Convolution(weight, source.take("bias", outputs).repeat(rate))
        self._outputs = outputs

    def __call__(self, x: Tensor, memory: Memory) -> Tensor:
        return self._convolve(x, memory).reshape(-1, self._outputs)


class Snake:
    def __init__(self, source: Source, width: int) -> None:
        self._frequency = source.take("alpha", width).exp()
        self._height = 1 / (source.take("beta", width).exp() + 1e-9)

    def __call__(self, x: Tensor, memory: Memory) -> Tensor:
        wave = (x * self._frequency).sin_().square_()
        return torch.addcmul(x, wave, self._height, out=wave)


class ResidualUnit:
    def __init__(self, source: Source, width: int, dilation: int) -> None:
        self._layers: list[Layer] = [
            Snake(source / "act1", width),
            Convolution(*(source / "conv1.conv").affine(width, width, 7), dilation),
            Snake(source / "act2", width),
            Convolution(*(source / "conv2.conv").affine(width, width, 1)),
        ]

    def __call__(self, x: Tensor, memory: Memory) -> Tensor:
        return through(self._layers, x, memory).add_(x)


class ConvNext:
    def __init__(self, source: Source, width: int) -> None:
        self._convolve = Convolution(*(source / "dwconv.conv").affine(width, 1, 7))
        self._norm = (source / "norm").affine(width)
        self._expand = (source / "pwconv1").affine(4 * width, width)
        self._contract = (source / "pwconv2").affine(width, 4 * width)
        self._gain = source.take("gamma", width)

    def __call__(self, x: Tensor, memory: Memory) -> Tensor:
        y = functional.layer_norm(self._convolve(x, memory), x.shape[1:], *self._norm, eps=1e-6)
        y = functional.gelu(functional.linear(y, *self._expand))
        return torch.addcmul(x, functional.linear(y, *self._contract), self._gain)


def through(layers: list[Layer], x: Tensor, memory: Memory) -> Tensor:
    for layer in layers:
        x = layer(x, memory)
    return x
