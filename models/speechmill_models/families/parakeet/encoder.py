"""Parakeet's encoder: strided convolutions, then conformer blocks."""

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.parakeet.config import MAX_FRAMES, SUBSAMPLING, ParakeetConfig
from speechmill_models.kernels.interface import LAYER_NORM_EPSILON, Kernels, Windows
from speechmill_models.layers.transformer import FeedForward, LayerReader

_MAX_DISTANCE = MAX_FRAMES + 16  # kernels round a window's length up
_BATCH_NORM_EPSILON = 1e-5


class Encoder:
    def __init__(self, config: ParakeetConfig, weights: Weights, kernels: Kernels) -> None:
        read = LayerReader(weights, kernels, config.hidden_size, config.num_attention_heads)
        name, channels = "encoder.subsampling", config.subsampling_conv_channels
        self._kernels = kernels
        self._subsample = kernels.conformer.subsampling(
            read.affine(f"{name}.layers.0", channels, 1, 3, 3),
            [
                (
                    read.affine(f"{name}.layers.{n}", channels, 1, 3, 3),
                    read.affine(f"{name}.layers.{n + 1}", channels, channels, 1, 1),
                )
                for n in (2, 5)
            ],
        )
        depth = channels * (config.num_mel_bins // SUBSAMPLING)
        weight, bias = read.affine(f"{name}.linear", read.width, depth)
        self._embed = kernels.linear(weight.unflatten(1, (channels, -1)).mT.flatten(1), bias)
        distances = _sinusoids(read.width)
        self._blocks = [
            _Block(config, read, f"encoder.layers.{n}", distances)
            for n in range(config.num_hidden_layers)
        ]
        self._project = read.linear("encoder_projector", config.decoder_hidden_size, read.width)

    def __call__(self, features: Tensor, lengths: list[int]) -> list[Tensor]:
        """[windows, frames, bins] -> each window's [an eighth of its frames, the joint's width]"""
        x, windows = self._subsample(features, lengths)
        x = self._embed(x)
        for block in self._blocks:
            x = block(x, windows)
        return self._kernels.conformer.split(self._project(x), windows)


class _Block:
    def __init__(
        self, config: ParakeetConfig, read: LayerReader, name: str, distances: Tensor
    ) -> None:
        self._num_heads = read.num_heads
        self._before, self._after = (
            _half_feed_forward(read, name, n, config.intermediate_size) for n in (1, 2)
        )
        self._read_attention(read, name, distances)
        self._read_convolution(read, name, config.conv_kernel_size)
        self._norm = [read.table(f"{name}.norm_out.{p}", read.width) for p in ("weight", "bias")]

    def __call__(self, x: Tensor, windows: Windows) -> Tensor:
        x = self._before(x)
        qkv = self._qkv(x).unflatten(2, (3, self._num_heads, -1))
        x = self._merge(self._attend(qkv, windows), residual=x)
        x = self._contract(self._convolve(self._expand(x), windows), residual=x)
        weight, bias = self._norm
        return functional.layer_norm(self._after(x), x.shape[-1:], weight, bias, LAYER_NORM_EPSILON)

    def _read_attention(self, read: LayerReader, layer: str, distances: Tensor) -> None:
        """A query has one bias for keys, u, and another for distances, v. Ours carry u alone."""
        name, width, heads = f"{layer}.self_attn", read.width, read.num_heads
        query, key, value, out, relative = (
            read.weights.take(f"{name}.{part}_proj.weight", width, width).float()
            for part in ("q", "k", "v", "o", "relative_k")
        )
        u, v = (read.weights.take(f"{name}.bias_{p}", heads, width // heads).float() for p in "uv")
        scale = (width // heads) ** -0.5
        self._qkv = read.kernels.linear(
            torch.cat([query * scale, key, value]),
            functional.pad(u.flatten() * scale, (0, 2 * width)),
            norm=read.norm(f"{layer}.norm_self_att"),
        )
        keys = (distances.to(relative.device) @ relative.T).unflatten(1, (heads, -1))
        bias = (keys * (v - u)).sum(2) * scale
        self._attend = read.kernels.conformer.relative_attention(keys, bias)
        self._merge = read.kernels.linear(out, None)

    def _read_convolution(self, read: LayerReader, layer: str, num_taps: int) -> None:
        """The batch norm is folded into the depthwise convolution."""
        name, width, take = f"{layer}.conv", read.width, read.weights.take
        expand = take(f"{name}.pointwise_conv1.weight", 2 * width, width, 1)[:, :, 0]
        self._expand = read.kernels.linear(expand, None, norm=read.norm(f"{layer}.norm_conv"))
        gain, bias, mean, variance = (
            take(f"{name}.norm.{part}", width).float()
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        read.weights.skip(f"{name}.norm.num_batches_tracked")
        gain = gain / (variance + _BATCH_NORM_EPSILON).sqrt()
        taps = take(f"{name}.depthwise_conv.weight", width, 1, num_taps)[:, 0].T.float()
        self._convolve = read.kernels.conformer.gated_convolution(taps * gain, bias - mean * gain)
        contract = take(f"{name}.pointwise_conv2.weight", width, width, 1)[:, :, 0]
        self._contract = read.kernels.linear(contract, None)


def _half_feed_forward(read: LayerReader, layer: str, number: int, hidden: int) -> FeedForward:
    name, take = f"{layer}.feed_forward{number}", read.weights.take
    norm = read.norm(f"{layer}.norm_feed_forward{number}")
    expand = take(f"{name}.linear1.weight", hidden, read.width)
    return FeedForward(
        read.kernels.linear(expand, None, norm=norm, activation="silu"),
        read.kernels.linear(take(f"{name}.linear2.weight", read.width, hidden).mul_(0.5), None),
    )


def _sinusoids(width: int) -> Tensor:
    """[distances, width], from the earliest key to the latest."""
    rates = 1 / 10_000 ** (torch.arange(0, width, 2) / width)
    angles = torch.arange(_MAX_DISTANCE, -_MAX_DISTANCE - 1, -1)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
