"""The codec's transformer, in which a frame sees a window of those before it."""

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.families.causal.config import TextConfig
from speechmill_models.families.causal.parts import Rotary, Turn, turned
from speechmill_models.families.qwen3_tts.config import CodecConfig
from speechmill_models.families.qwen3_tts.convolutions import Memory, Source


class CodecTransformer:
    def __init__(self, source: Source, config: CodecConfig) -> None:
        sizes, outer = config.transformer, config.sizes.latent_dim
        self._enter = (source / "input_proj").affine(sizes.hidden_size, outer)
        self._layers = [
            _Layer(source / "layers" / number, sizes, config.sizes.sliding_window)
            for number in range(sizes.num_hidden_layers)
        ]
        self._norm = source.take("norm.weight", sizes.hidden_size)
        self._leave = (source / "output_proj").affine(outer, sizes.hidden_size)
        self._epsilon = sizes.rms_norm_eps
        self._rotary = Rotary(sizes, source.device)

    def __call__(self, x: Tensor, memory: Memory) -> Tensor:
        positions = memory.get(self, 0) + torch.arange(len(x), device=x.device)
        memory[self] = positions[-1] + 1
        turn = self._rotary.at(positions, x.dtype)
        x = functional.linear(x, *self._enter)
        for layer in self._layers:
            x = layer(x, turn, memory)
        x = functional.rms_norm(x, x.shape[1:], self._norm, self._epsilon)
        return functional.linear(x, *self._leave)


class _Layer:
    def __init__(self, source: Source, sizes: TextConfig, window: int) -> None:
        def take(part: str, *shape: int) -> Tensor:
            return source.take(f"{part}.weight", *shape)

        def scaled(part: str, scale: str, inputs: int) -> Tensor:
            return take(part, width, inputs) * source.take(f"{scale}.scale", width)[:, None]

        width, hidden, size = sizes.hidden_size, sizes.intermediate_size, sizes.head_dim
        self._heads = asking, shared = [sizes.num_attention_heads, sizes.num_key_value_heads]
        self._head_dim, self._window, self._epsilon = size, window, sizes.rms_norm_eps
        counts = {"q": asking, "k": shared, "v": shared}
        self._attention_norm = take("input_layernorm", width)
        self._project = torch.cat(
            [take(f"self_attn.{part}_proj", n * size, width) for part, n in counts.items()]
        )
        self._merge = scaled("self_attn.o_proj", "self_attn_layer_scale", asking * size)
        self._feed_norm = take("post_attention_layernorm", width)
        self._expand = torch.cat([take(f"mlp.{p}_proj", hidden, width) for p in ("gate", "up")])
        self._contract = scaled("mlp.down_proj", "mlp_layer_scale", hidden)

    def __call__(self, x: Tensor, turn: Turn, memory: Memory) -> Tensor:
        heads = self._normed_product(x, self._attention_norm, self._project)
        heads = heads.unflatten(1, (-1, self._head_dim)).transpose(0, 1)  # [heads, frames, size]
        both, values = heads.split([sum(self._heads), self._heads[1]])
        queries, keys = turned(both, turn).split(self._heads)
        seen = torch.stack([keys, values])
        if self in memory:
            seen = torch.cat([memory[self], seen], 2)
        memory[self] = seen[:, :, -self._window :]
        places = torch.arange(seen.shape[2], device=x.device)
        ages = places[-len(x) :, None] - places
        mixed = functional.scaled_dot_product_attention(
            queries[None], seen[:1], seen[1:], (ages >= 0) & (ages < self._window), enable_gqa=True
        )
        x = x + functional.linear(mixed[0].transpose(0, 1).flatten(1), self._merge)
        gate, up = self._normed_product(x, self._feed_norm, self._expand).chunk(2, 1)
        return x + functional.linear(functional.silu(gate) * up, self._contract)

    def _normed_product(self, x: Tensor, norm: Tensor, weight: Tensor) -> Tensor:
        return functional.linear(functional.rms_norm(x, x.shape[1:], norm, self._epsilon), weight)
