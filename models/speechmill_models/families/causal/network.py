"""The tensors under a prompt format, and how their attention meets the slot cache."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from speechmill_models.kernels.interface import SlotCache
from speechmill_models.kernels.transfer import upload

# (layer, queries that are already scaled, keys, values) -> [rows, tokens, heads * head_dim].
# Each is [rows, tokens, heads, head_dim]; several heads of queries may share one of the others.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class LanguageModel(Protocol):
    def embed(self, tokens: Tensor) -> Tensor: ...

    def hidden(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor: ...

    def logits(self, hidden: Tensor) -> Tensor:
        """In float32."""


class Network(LanguageModel, Protocol):
    heads: tuple[int, int, int]  # layers, heads of keys in each, and their size
    can_capture: bool  # whether a step can be replayed as a CUDA graph

    def listen(self, clips: list[NDArray[np.float32]]) -> Sequence[Tensor]:
        """[positions, width] for each clip, whatever the others are."""


def read_prompts(
    network: Network,
    clips: list[NDArray[np.float32]],
    prompts: Sequence[tuple[list[int], int, list[int]]],
    store: tuple[SlotCache, Tensor] | None = None,
) -> Tensor:
    """The states [rows, tokens, width] of prompts with a number of audio positions in the middle.

    Shorter rows are padded on the right. No real token sees that, and later ones overwrite it.
    """
    rows = []
    for audio, (before, count, after) in zip(network.listen(clips), prompts, strict=True):
        assert len(audio) == count, f"the audio gave {len(audio)} positions, not {count}"
        text = network.embed(upload(before + after, audio.device))
        rows.append(torch.cat([text[: len(before)], audio, text[len(before) :]]))
    x = pad_sequence(rows, batch_first=True)
    positions = torch.arange(x.shape[1], device=x.device).expand(len(x), -1)

    def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if store:
            store[0].write(layer, store[1], positions, keys, values)
        return attend_causally(queries, keys, values)

    return network.hidden(x, positions, attend)


def attend_causally(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
    mixed = functional.scaled_dot_product_attention(
        queries, keys, values, is_causal=True, scale=1.0, enable_gqa=True
    )
    return mixed.transpose(1, 2).flatten(2)


def through_cache(
    cache: SlotCache, slots: Tensor | None, positions: Tensor, reach: int | None
) -> Attend:
    """Each token is stored at its position [rows, tokens], and sees its slot up to there."""
    read = None

    def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        nonlocal read
        cache.write(layer, slots, positions, keys, values)
        # To the cache, the queries that share a head of keys are so many more tokens.
        grouped = queries.unflatten(2, (keys.shape[2], -1)).transpose(2, 3)
        if read is None:
            limits = (positions + 1)[:, :, None].expand(grouped.shape[:3])
            read = cache.reader(slots, limits.flatten(1), reach=reach)
        return read(layer, grouped.flatten(1, 2)).view(grouped.shape).transpose(2, 3).flatten(2)

    return attend


def next_logits(
    network: LanguageModel,
    cache: SlotCache,
    slots: Tensor | None,
    tokens: Tensor,
    positions: Tensor,
    reach: int | None,
) -> Tensor:
    """Feed tokens [rows, 1] at their positions."""
    attend = through_cache(cache, slots, positions, reach)
    return network.logits(network.hidden(network.embed(tokens), positions, attend)[:, 0])
