"""The layers of a Qwen2 or Qwen3 language model."""

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.causal.config import TextConfig
from speechmill_models.families.causal.network import Attend
from speechmill_models.families.causal.parts import Rotary, Turn, turned
from speechmill_models.kernels.interface import Kernels, Linear


class Decoder:
    def __init__(
        self,
        name: str,
        config: TextConfig,
        weights: Weights,
        kernels: Kernels,
        *,
        is_qwen2: bool = False,
    ) -> None:
        """Qwen2 adds biases to its queries, keys and values. Qwen3 normalises the first two."""
        self._layers = [
            _Layer(f"{name}.layers.{number}", number, config, weights, kernels, is_qwen2)
            for number in range(config.num_hidden_layers)
        ]
        self._norm = _Norm(weights.take(f"{name}.norm.weight", config.hidden_size), config, kernels)
        self._rotary = Rotary(config, kernels.device)

    def __call__(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        turn = self._rotary.at(positions[:, :, None], x.dtype)
        for layer in self._layers:
            x = layer(x, turn, attend)
        return self._norm(x)


class _Norm:
    def __init__(self, weight: Tensor, config: TextConfig, kernels: Kernels) -> None:
        self._weight = weight.to(kernels.device, kernels.dtype)
        self._epsilon = config.rms_norm_eps

    def __call__(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], eps=self._epsilon).mul_(self._weight)


def _head_gains(queries: Tensor, keys: Tensor, asking: int, shared: int) -> Tensor:
    # A few large gains would leave the other channels of an int8 key no digits. They move to
    # the queries, by pairs since rotation mixes those, which leaves each product as it was.
    peaks = keys.abs().view(2, -1).amax(0).clamp(min=1e-6).repeat(2)
    scaled = queries * peaks * len(queries) ** -0.5
    return torch.cat([scaled.expand(asking, -1), (keys / peaks).expand(shared, -1)])


class _Layer:
    def __init__(
        self,
        name: str,
        number: int,
        config: TextConfig,
        weights: Weights,
        kernels: Kernels,
        is_qwen2: bool,
    ) -> None:
        def take(part: str, *shape: int) -> Tensor:
            return weights.take(f"{name}.{part}.weight", *shape)

        def linear(*parts: Tensor) -> Linear:
            return kernels.linear(torch.cat(parts), None)

        width, hidden, size = config.hidden_size, config.intermediate_size, config.head_dim
        self._number, self._head_dim = number, size
        self._heads = asking, shared = [config.num_attention_heads, config.num_key_value_heads]
        self._attention_norm = _Norm(take("input_layernorm", width), config, kernels)
        outputs = {"q": asking * size, "k": shared * size, "v": shared * size}
        matrices = [take(f"self_attn.{part}_proj", n, width) for part, n in outputs.items()]
        self._head_norm = None
        if is_qwen2:
            biases = [
                weights.take(f"{name}.self_attn.{p}_proj.bias", n) for p, n in outputs.items()
            ]
            for parts in (matrices, biases):
                parts[0] = parts[0].float() * size**-0.5
            self._project = kernels.linear(torch.cat(matrices), torch.cat(biases))
        else:
            self._project = linear(*matrices)
            queries, keys = (take(f"self_attn.{part}_norm", size).float() for part in "qk")
            self._head_norm = _Norm(_head_gains(queries, keys, asking, shared), config, kernels)
        self._merge = linear(take("self_attn.o_proj", width, asking * size))
        self._feed_norm = _Norm(take("post_attention_layernorm", width), config, kernels)
        self._expand = linear(*(take(f"mlp.{part}_proj", hidden, width) for part in ("gate", "up")))
        self._contract = linear(take("mlp.down_proj", width, hidden))

    def __call__(self, x: Tensor, turn: Turn, attend: Attend) -> Tensor:
        heads = self._project(self._attention_norm(x)).unflatten(-1, (-1, self._head_dim))
        both, values = heads.split([sum(self._heads), self._heads[1]], 2)
        if self._head_norm:
            both = self._head_norm(both)
        queries, keys = turned(both, turn).split(self._heads, 2)
        x = self._merge(attend(self._number, queries, keys, values), residual=x)
        gate, up = self._expand(self._feed_norm(x)).chunk(2, -1)
        return self._contract(functional.silu(gate).mul_(up), residual=x)
