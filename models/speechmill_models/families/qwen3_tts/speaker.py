"""A recording's speaker vector: an ECAPA-TDNN over its mel spectrogram, always in float32."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.qwen3_tts.config import SpeakerConfig
from speechmill_models.families.qwen3_tts.voice import Recording
from speechmill_models.layers.mel import mel_filters
from speechmill_models.synthesis import REFERENCE_RATE

_FFT_SIZE, _HOP = 1024, 256
_MAX_VECTORS = 256

Layer = Callable[[Tensor], Tensor]  # on [channels, frames]


class SpeakerEncoder:
    def __init__(self, config: SpeakerConfig, weights: Weights, device: torch.device) -> None:
        def convolution(name: str, inputs: int, outputs: int, size: int = 1, gap: int = 1) -> Layer:
            name = f"speaker_encoder.{name}"
            weight = weights.take(f"{name}.weight", outputs, inputs, size).to(device, torch.float32)
            bias = weights.take(f"{name}.bias", outputs).to(weight)
            reach = (size - 1) * gap
            return lambda x: functional.conv1d(
                functional.pad(x, (reach // 2, reach - reach // 2), "reflect"),
                weight,
                bias,
                dilation=gap,
            )

        widths, hidden = config.enc_channels, config.enc_attention_channels
        shapes = list(zip(config.enc_kernel_sizes, config.enc_dilations, strict=True))
        self._first = convolution("blocks.0.conv", config.mel_dim, widths[0], *shapes[0])
        self._blocks = [
            _Block(f"blocks.{i}", widths[i - 1], widths[i], shapes[i], config, convolution)
            for i in range(1, len(widths) - 1)
        ]
        self._gather = convolution("mfa.conv", sum(widths[1:-1]), widths[-1], *shapes[-1])
        self._attend = convolution("asp.tdnn.conv", 3 * widths[-1], hidden)
        self._score = convolution("asp.conv", hidden, widths[-1])
        self._last = convolution("fc", 2 * widths[-1], config.enc_dim)
        self._filters = torch.from_numpy(mel_filters(config.mel_dim, _FFT_SIZE, REFERENCE_RATE))
        self._device = device
        self._vectors: dict[bytes, Tensor] = {}  # the least recently used first

    def vector(self, recording: Recording) -> Tensor:
        if (vector := self._vectors.pop(recording.digest, None)) is None:
            vector = self.encode(recording.samples)
        self._vectors[recording.digest] = vector
        if len(self._vectors) > _MAX_VECTORS:
            del self._vectors[next(iter(self._vectors))]
        return vector

    def encode(self, samples: NDArray[np.float32]) -> Tensor:
        x = self._first(self._log_mel(samples).to(self._device)).relu()
        outputs = []
        for block in self._blocks:
            outputs.append(x := block(x))
        x = self._gather(torch.cat(outputs)).relu()
        overall = _moments(x, torch.full_like(x[:1], 1 / x.shape[1]))
        context = torch.cat([x, overall.expand(-1, x.shape[1])])
        attention = self._score(self._attend(context).relu().tanh()).softmax(1)
        return self._last(_moments(x, attention))[:, 0]

    def _log_mel(self, samples: NDArray[np.float32]) -> Tensor:
        audio = torch.from_numpy(np.pad(samples, (_FFT_SIZE - _HOP) // 2, "reflect"))
        window = torch.hann_window(_FFT_SIZE)
        spectrum = torch.stft(
            audio, _FFT_SIZE, _HOP, window=window, center=False, return_complex=True
        )
        magnitudes = (spectrum.real.square() + spectrum.imag.square() + 1e-9).sqrt()
        return (self._filters @ magnitudes).clamp(min=1e-5).log()


class _Block:
    """A Res2Net between two pointwise layers, then a gate on each channel."""

    def __init__(
        self,
        name: str,
        inputs: int,
        width: int,
        shape: tuple[int, int],
        config: SpeakerConfig,
        convolution: Callable[..., Layer],
    ) -> None:
        part = width // config.enc_res2net_scale
        self._enter = convolution(f"{name}.tdnn1.conv", inputs, width)
        self._chain = [
            convolution(f"{name}.res2net_block.blocks.{i}.conv", part, part, *shape)
            for i in range(config.enc_res2net_scale - 1)
        ]
        self._leave = convolution(f"{name}.tdnn2.conv", width, width)
        self._squeeze = convolution(f"{name}.se_block.conv1", width, config.enc_se_channels)
        self._excite = convolution(f"{name}.se_block.conv2", config.enc_se_channels, width)

    def __call__(self, x: Tensor) -> Tensor:
        parts = list(self._enter(x).relu().chunk(len(self._chain) + 1))
        for i, layer in enumerate(self._chain, 1):
            parts[i] = layer(parts[i] + parts[i - 1] if i > 1 else parts[i]).relu()
        y = self._leave(torch.cat(parts)).relu()
        return x + y * self._excite(self._squeeze(y.mean(1, keepdim=True)).relu()).sigmoid()


def _moments(x: Tensor, shares: Tensor) -> Tensor:
    """The weighted mean of each channel, then its deviation: [2 * channels, 1]."""
    mean = (shares * x).sum(1, keepdim=True)
    variance = (shares * (x - mean).square()).sum(1, keepdim=True)
    return torch.cat([mean, variance.clamp(min=1e-12).sqrt()])
