"""Whisper's encoder and decoder. The decoder keeps its state in slot caches."""

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.whisper.config import WINDOW_POSITIONS, WhisperConfig
from speechmill_models.families.whisper.thinning import Layout
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.interface import LAYER_NORM_EPSILON, CacheReader, CacheShape, Kernels
from speechmill_models.layers.transformer import LayerReader


class Encoder:
    def __init__(self, config: WhisperConfig, weights: Weights, kernels: Kernels) -> None:
        name, width = "model.encoder", config.d_model
        read = LayerReader(weights, kernels, width, config.encoder_attention_heads)
        self._kernels = kernels
        self._num_heads = config.encoder_attention_heads
        self._conv1 = DenseKernels(kernels.device, kernels.dtype).linear(
            *read.convolution(f"{name}.conv1", config.num_mel_bins), activation="gelu"
        )
        self._conv2 = kernels.linear(*read.convolution(f"{name}.conv2", width), activation="gelu")
        self._positions = read.table(f"{name}.embed_positions.weight", WINDOW_POSITIONS, width)
        self._layers = [
            (
                read.attention(f"{name}.layers.{index}.self_attn", "qkv"),
                read.feed_forward(f"{name}.layers.{index}", config.encoder_ffn_dim),
            )
            for index in range(config.encoder_layers)
        ]
        weight, bias = read.norm(f"{name}.layer_norm")
        self._norm = weight.to(self._positions), bias.to(self._positions)

    def __call__(self, mel: Tensor, layout: Layout) -> Tensor:
        """[rows, bins, frames] -> [rows, the layout's length, width]"""
        frames = functional.pad(mel.to(self._kernels.dtype), (1, 1)).unfold(2, 3, 1)
        # Both convolutions are computed only where the kept positions need them.
        x = self._conv1(frames.permute(0, 2, 3, 1)[:, layout.frames].flatten(2))
        x = functional.pad(x, (0, 0, 1, 0))
        rows = torch.arange(len(x), device=x.device)[:, None, None]
        x = self._conv2(x[rows, layout.taps].flatten(2), residual=self._positions[layout.positions])
        bias = None if layout.is_whole else layout.bias
        for attention, feed_forward in self._layers:
            qkv = attention.project(x).unflatten(2, (3, self._num_heads, -1))
            x = feed_forward(attention.merge(self._kernels.attention(qkv, bias), residual=x))
        return functional.layer_norm(x, x.shape[-1:], *self._norm, eps=LAYER_NORM_EPSILON)


class Decoder:
    def __init__(
        self,
        config: WhisperConfig,
        weights: Weights,
        kernels: Kernels,
        timing_heads: dict[int, list[int]],  # by layer, rising
    ) -> None:
        name, width = "model.decoder", config.d_model
        read = LayerReader(weights, kernels, width, config.decoder_attention_heads)
        self._kernels = kernels
        self._num_heads = heads = config.decoder_attention_heads
        self._tokens = read.table(f"{name}.embed_tokens.weight", config.vocab_size, width)
        self._positions = read.table(
            f"{name}.embed_positions.weight", config.max_target_positions, width
        )
        head = self._tokens
        if "proj_out.weight" in weights:
            head = read.table("proj_out.weight", config.vocab_size, width)
        self._head = kernels.linear(head, None, norm=read.norm(f"{name}.layer_norm"))
        layers = [f"{name}.layers.{index}" for index in range(config.decoder_layers)]
        self._audio_projections = [read.projection(f"{at}.encoder_attn", "kv") for at in layers]
        self._layers = [
            (
                read.attention(f"{at}.self_attn", "qkv"),
                read.attention(f"{at}.encoder_attn", "q"),
                read.feed_forward(at, config.decoder_ffn_dim),
            )
            for at in layers
        ]
        self._shapes = [
            CacheShape(config.decoder_layers, heads, capacity, width // heads)
            for capacity in (config.max_target_positions, WINDOW_POSITIONS)
        ]
        self._timing_heads = timing_heads
        self._timing_indices = {
            layer: torch.tensor(some, device=kernels.device) for layer, some in timing_heads.items()
        }
        num_timing = sum(map(len, timing_heads.values()))
        self._queries_shape = config.max_target_positions, num_timing, width // heads
        self.values_per_slot = sum(shape.values_per_slot for shape in self._shapes)

    def allocate(self, num_slots: int) -> None:
        self.text_cache, self.audio_cache = (
            self._kernels.cache(num_slots, shape) for shape in self._shapes
        )
        # An idle slot has length 1, not 0, so that its row of a fixed-shape step stays finite.
        self._audio_lengths = torch.ones(num_slots, dtype=torch.long, device=self._kernels.device)
        # The timing heads' queries are kept as they go by, so word times need no second pass.
        self._queries = self._positions.new_empty(num_slots, *self._queries_shape)
        self._slots = torch.arange(num_slots, device=self._kernels.device)

    def remember(self, slots: Tensor, audio: Tensor, layout: Layout) -> None:
        """Store the encoder's output [rows, length, width] as each slot's keys and values."""
        num_rows, length, _ = audio.shape
        positions = torch.arange(length, device=audio.device).expand(num_rows, length)
        for layer, project in enumerate(self._audio_projections):
            keys, values = project(audio).unflatten(2, (2, self._num_heads, -1)).unbind(2)
            self.audio_cache.write(layer, slots, positions, keys, values)
        self.audio_cache.bias[slots, :length] = layout.bias
        self._audio_lengths[slots] = layout.lengths

    def __call__(
        self, slots: Tensor | None, tokens: Tensor, positions: Tensor, reach: int | None = None
    ) -> Tensor:
        """Feed tokens [rows, count] at their positions. Returns [rows, count, width]."""
        lengths = self._audio_lengths[slice(len(tokens)) if slots is None else slots]
        read_text = self.text_cache.reader(slots, positions + 1, reach=reach)
        read_audio = self.audio_cache.reader(slots, lengths[:, None].expand_as(tokens))
        x = self._tokens[tokens] + self._positions[positions]
        x, timing = self._run(x, slots, positions, read_text, read_audio)
        rows = self._slots[: len(tokens)] if slots is None else slots
        self._queries[rows[:, None], positions] = torch.cat(timing, 2)
        return x

    def probe(self, slots: Tensor, token: int, starts: Tensor, ends: Tensor) -> Tensor:
        """Feed one token first, for each stretch [rows, count] of the audio as if that were all."""
        places = torch.arange(starts.shape[1], device=slots.device).expand_as(starts)
        read_text = self.text_cache.reader(slots, places + 1, places)
        ends = ends.minimum(self._audio_lengths[slots, None])
        read_audio = self.audio_cache.reader(slots, ends, starts)
        x = (self._tokens[token] + self._positions[0]).repeat(*starts.shape, 1)
        return self._run(x, slots, places, read_text, read_audio)[0]

    def timing(self, slot: int, positions: slice, length: int) -> Tensor:
        """How those positions attend to the audio's first `length`: [heads, positions, length]"""
        heads = self._timing_heads.items()
        keys = torch.cat([self.audio_cache.keys(at, slot, some, length) for at, some in heads])
        return (self._queries[slot, positions].float().transpose(0, 1) @ keys.mT).softmax(-1)

    def _run(
        self,
        x: Tensor,
        slots: Tensor | None,
        positions: Tensor,
        read_text: CacheReader,
        read_audio: CacheReader,
    ) -> tuple[Tensor, list[Tensor]]:
        timing = []
        for layer, (text, audio, feed_forward) in enumerate(self._layers):
            queries, keys, values = text.project(x).unflatten(2, (3, self._num_heads, -1)).unbind(2)
            self.text_cache.write(layer, slots, positions, keys, values)
            x = text.merge(read_text(layer, queries), residual=x)
            queries = audio.project(x).unflatten(2, (self._num_heads, -1))
            x = feed_forward(audio.merge(read_audio(layer, queries), residual=x))
            if layer in self._timing_indices:
                timing.append(queries.index_select(2, self._timing_indices[layer]))
        return x, timing

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(hidden).float()

    def clear(self, slot: int) -> None:
        self.text_cache.clear(slot)
        self.audio_cache.clear(slot)
        self._audio_lengths[slot].fill_(1)
