"""Qwen3-ASR's audio encoder: convolutions over each second, then attention within each 8 s."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.qwen3_asr.config import (
    FRAMES_PER_POSITION,
    MIN_SAMPLES,
    AudioConfig,
    num_positions,
)
from speechmill_models.kernels.interface import Kernels, Linear
from speechmill_models.kernels.transfer import upload
from speechmill_models.layers.mel import LogMel
from speechmill_models.layers.transformer import LayerReader

_NAME = "thinker.audio_tower"


class Encoder:
    def __init__(self, config: AudioConfig, weights: Weights, kernels: Kernels) -> None:
        self._config = config
        self._kernels = kernels
        self._log_mel = LogMel(config.num_mel_bins, kernels.device)
        self._chunk_frames = 2 * config.n_window
        # A chunk's patches take 14 MB at full size.
        self._chunks_at_once = 64 if kernels.device.type == "cuda" else 1

        width, channels = config.d_model, config.downsample_hidden_size
        heads = config.encoder_attention_heads
        read = LayerReader(weights, kernels, width, heads, has_key_bias=True)
        weight, bias = read.affine(f"{_NAME}.conv2d1", channels, 1, 3, 3)
        self._first = [part.to(kernels.device, kernels.dtype) for part in (weight.flatten(1), bias)]
        self._convolutions: list[Linear] = []
        for number in (2, 3):
            weight, bias = read.affine(f"{_NAME}.conv2d{number}", channels, channels, 3, 3)
            by_patch = weight.permute(0, 2, 3, 1).flatten(1)
            self._convolutions.append(kernels.linear(by_patch, bias, activation="gelu"))
        bins = -(-config.num_mel_bins // FRAMES_PER_POSITION)
        merge = weights.take(f"{_NAME}.conv_out.weight", width, channels * bins)
        by_bin = merge.unflatten(1, (channels, bins)).transpose(1, 2).flatten(1)
        self._merge = kernels.linear(by_bin, None)
        count = -(-self._chunk_frames // FRAMES_PER_POSITION)
        self._places = _sinusoids(count, width).to(kernels.device, kernels.dtype)
        self._block_positions = count * (config.n_window_infer // self._chunk_frames)

        self._layers = [
            (
                read.attention(f"{name}.self_attn", "qkv"),
                read.feed_forward(name, config.encoder_ffn_dim),
            )
            for name in (f"{_NAME}.layers.{number}" for number in range(config.encoder_layers))
        ]
        norm = read.norm(f"{_NAME}.ln_post")
        self._expand = read.linear(f"{_NAME}.proj1", width, width, norm=norm, activation="gelu")
        self._project = read.linear(f"{_NAME}.proj2", config.output_dim, width)

    def __call__(self, clips: list[NDArray[np.float32]]) -> list[Tensor]:
        chunks = [self._chunks(clip) for clip in clips]
        convolved = map(self._convolve, torch.cat(chunks).split(self._chunks_at_once))
        each = torch.cat(list(convolved)).split([len(some) for some in chunks])
        counts = [num_positions(len(clip), self._config.n_window) for clip in clips]
        # [positions of all clips, width]: only attention sees any padding.
        x = torch.cat(
            [rows.flatten(0, 1)[:count] for rows, count in zip(each, counts, strict=True)]
        )

        spans = torch.arange(len(x)).split(counts)
        blocks = [block for span in spans for block in span.split(self._block_positions)]
        padded = pad_sequence(blocks, batch_first=True, padding_value=-1)
        real = upload((padded.flatten() >= 0).nonzero()[:, 0], x.device)
        bias = upload(torch.where(padded >= 0, 0, -torch.inf), x.device).to(x.dtype)
        padded = upload(padded, x.device)
        for attention, feed_forward in self._layers:
            qkv = attention.project(x).view(len(x), 3, self._config.encoder_attention_heads, -1)
            mixed = self._kernels.attention(qkv[padded], bias).flatten(0, 1)[real]
            x = feed_forward(attention.merge(mixed, residual=x))
        return list(self._project(self._expand(x)).split(counts))

    def _chunks(self, clip: NDArray[np.float32]) -> Tensor:
        """[chunks, bins, frames]. It is the features that are padded, never the sound."""
        clip = np.pad(clip / max(1, np.abs(clip).max()), (0, max(0, MIN_SAMPLES - len(clip))))
        mel = self._log_mel.exact(clip).to(self._kernels.dtype)
        mel = functional.pad(mel, (0, -mel.shape[1] % self._chunk_frames))
        return torch.unflatten(mel, 1, (-1, self._chunk_frames)).transpose(0, 1)

    def _convolve(self, chunks: Tensor) -> Tensor:
        """[chunks, bins, frames] -> [chunks, positions, width]"""
        x = functional.gelu(functional.linear(_patches(chunks[..., None]), *self._first))
        for convolution in self._convolutions:
            x = convolution(_patches(x))
        return self._merge(x.transpose(1, 2).flatten(2)) + self._places


def _patches(x: Tensor) -> Tensor:
    """[chunks, bins, frames, channels], as a convolution of 3 by 3 with a stride of 2 sees it."""
    windows = functional.pad(x, (0, 0, 1, 1, 1, 1)).unfold(1, 3, 2).unfold(2, 3, 2)
    return windows.permute(0, 1, 2, 4, 5, 3).flatten(3)


def _sinusoids(count: int, width: int) -> Tensor:
    rates = torch.exp(-math.log(10_000) / (width // 2 - 1) * torch.arange(width // 2))
    angles = torch.arange(count)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)
