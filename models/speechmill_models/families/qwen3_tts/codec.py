"""The decoder of the 12 Hz codec: frames of codes to samples, a block at a time."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.qwen3_tts.codec_transformer import CodecTransformer
from speechmill_models.families.qwen3_tts.config import CodecConfig, CodecSizes
from speechmill_models.families.qwen3_tts.convolutions import (
    ConvNext,
    Convolution,
    Layer,
    Memory,
    ResidualUnit,
    Snake,
    Source,
    Upsampling,
    through,
)

BLOCK_FRAMES = 25
# The makers begin afresh this often, with one block as context. It changes what the transformer
# sees, so the same is done here.
_RESTART_FRAMES = 12 * BLOCK_FRAMES


class _DecoderWeights(Weights):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(checkpoint, device)
        self._unread = {k: v for k, v in self._unread.items() if not k.startswith("encoder.")}


class Codec:
    def __init__(self, checkpoint: Checkpoint, config: CodecConfig, device: torch.device) -> None:
        source = Source(_DecoderWeights(checkpoint, device), device, "decoder")
        sizes, width = config.sizes, config.sizes.latent_dim
        self._device = device
        self._first = _Codebooks(source / "quantizer.rvq_first", 1, sizes)
        self._rest = _Codebooks(source / "quantizer.rvq_rest", sizes.num_quantizers - 1, sizes)
        layers: list[Layer] = [
            Convolution(*(source / "pre_conv.conv").affine(width, sizes.codebook_dim, 3)),
            CodecTransformer(source / "pre_transformer", config),
        ]
        for number, rate in enumerate(config.upsampling_ratios):
            stage = source / "upsample" / number
            layers += [
                Upsampling(stage / "0.conv", width, width, rate, 1),
                ConvNext(stage / 1, width),
            ]
        self._layers = layers + _vocoder(source / "decoder", config)
        source.weights.check_all_taken()

    def __call__(self, frames: list[tuple[int, ...]], memory: Memory) -> NDArray[np.float32]:
        codes = torch.tensor(frames, device=self._device)
        x = self._first(codes[:, :1]) + self._rest(codes[:, 1:])
        return through(self._layers, x, memory)[:, 0].clamp(-1, 1).cpu().numpy()


class Playback:
    """One item's audio so far. Blocks are cut by its own frames, whatever else is in the batch."""

    def __init__(self, codec: Codec) -> None:
        self.blocks: list[NDArray[np.float32]] = []
        self._codec = codec
        self._memory: Memory = {}

    def catch_up(self, frames: list[tuple[int, ...]], *, is_last: bool) -> None:
        """`frames` are all so far. Until the last, only whole blocks are decoded."""
        end = len(frames) if is_last else len(frames) - len(frames) % BLOCK_FRAMES
        for start in range(len(self.blocks) * BLOCK_FRAMES, end, BLOCK_FRAMES):
            if start and start % _RESTART_FRAMES == 0:
                self._memory.clear()
                self._codec(frames[start - BLOCK_FRAMES : start], self._memory)
            self.blocks.append(self._codec(frames[start : start + BLOCK_FRAMES], self._memory))
        if is_last:
            self._memory.clear()


class _Codebooks:
    def __init__(self, source: Source, count: int, sizes: CodecSizes) -> None:
        size, width, tables = sizes.codebook_size, sizes.codebook_dim // 2, []
        for number in range(count):
            book = source / "vq.layers" / number / "_codebook"
            usage = book.take("cluster_usage", size).clamp(min=1e-5)
            tables.append(book.take("embedding_sum", size, width) / usage[:, None])
        self._tables = torch.stack(tables)
        self._numbers = torch.arange(count, device=source.device)
        self._project = source.take("output_proj.weight", sizes.codebook_dim, width, 1)[:, :, 0]
        source.take("input_proj.weight", width, sizes.codebook_dim, 1)  # only for encoding

    def __call__(self, codes: Tensor) -> Tensor:
        return functional.linear(self._tables[self._numbers, codes].sum(1), self._project)


def _vocoder(source: Source, config: CodecConfig) -> list[Layer]:
    width, last = config.sizes.decoder_dim, len(config.upsample_rates)
    first = (source / "0.conv").affine(width, config.sizes.latent_dim, 7)
    layers: list[Layer] = [Convolution(*first)]
    for number, rate in enumerate(config.upsample_rates, 1):
        block = source / number / "block"
        layers += [
            Snake(block / 0, width),
            Upsampling(block / "1.conv", width, width // 2, rate, 2),
        ]
        width //= 2
        layers += [ResidualUnit(block / (2 + i), width, 3**i) for i in range(3)]
    final = (source / (last + 2) / "conv").affine(1, width, 7)
    return [*layers, Snake(source / (last + 1), width), Convolution(*final)]
