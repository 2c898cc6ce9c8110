"""Build the layers of Whisper, and of encoders like it, from a checkpoint's tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.kernels.interface import Activation, Kernels, Linear, Norm


@dataclass(frozen=True)
class Attention:
    project: Linear  # the layer norm, then the queries; with keys and values in self-attention
    merge: Linear


@dataclass(frozen=True)
class FeedForward:
    expand: Linear
    contract: Linear

    def __call__(self, x: Tensor) -> Tensor:
        return self.contract(self.expand(x), residual=x)


@dataclass(frozen=True)
class LayerReader:
    weights: Weights
    kernels: Kernels
    width: int
    num_heads: int
    has_key_bias: bool = False

    def table(self, name: str, *shape: int) -> Tensor:
        return self.weights.take(name, *shape).to(self.kernels.device, self.kernels.dtype)

    def norm(self, name: str) -> Norm:
        weight, bias = (self.weights.take(f"{name}.{p}", self.width) for p in ("weight", "bias"))
        return weight, bias

    def attention(self, name: str, parts: str) -> Attention:
        return Attention(
            self.projection(name, parts, self.norm(f"{name}_layer_norm")),
            self.linear(f"{name}.out_proj", self.width, self.width),
        )

    def projection(self, name: str, parts: str, norm: Norm | None = None) -> Linear:
        """One product for the given parts of "qkv", with the queries' scale folded in."""
        weights, biases = [], []
        for part in parts:
            if part == "k" and not self.has_key_bias:
                weight = self.weights.take(f"{name}.k_proj.weight", self.width, self.width)
                bias = weight.new_zeros(self.width)
            else:
                weight, bias = self.affine(f"{name}.{part}_proj", self.width, self.width)
            scale = (self.width // self.num_heads) ** -0.5 if part == "q" else 1.0
            weights.append(weight.float() * scale)
            biases.append(bias.float() * scale)
        return self.kernels.linear(torch.cat(weights), torch.cat(biases), norm=norm)

    def feed_forward(self, layer: str, hidden: int) -> FeedForward:
        norm = self.norm(f"{layer}.final_layer_norm")
        return FeedForward(
            self.linear(f"{layer}.fc1", hidden, self.width, norm=norm, activation="gelu"),
            self.linear(f"{layer}.fc2", self.width, hidden),
        )

    def linear(
        self, name: str, *shape: int, norm: Norm | None = None, activation: Activation = None
    ) -> Linear:
        weight, bias = self.affine(name, *shape)
        return self.kernels.linear(weight, bias, norm=norm, activation=activation)

    def convolution(self, name: str, channels: int) -> tuple[Tensor, Tensor]:
        """A convolution of width 3, as a product with three frames laid end to end."""
        weight, bias = self.affine(name, self.width, channels, 3)
        return weight.transpose(1, 2).flatten(1), bias

    def affine(self, name: str, *shape: int) -> tuple[Tensor, Tensor]:
        take = self.weights.take
        return take(f"{name}.weight", *shape), take(f"{name}.bias", shape[0])
