"""The language model's tensors, and how a prompt gets into a slot."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.causal.decoder import Decoder
from speechmill_models.families.causal.network import attend_causally
from speechmill_models.families.causal.parts import Table
from speechmill_models.families.outetts.config import Config
from speechmill_models.families.outetts.voice import Prompt
from speechmill_models.kernels.interface import Kernels, SlotCache
from speechmill_models.kernels.transfer import upload

_HEAD = "lm_head.weight"
_MAX_PREFIXES = 16  # of about 2 MB each

Memory = list[tuple[Tensor, Tensor]]  # each layer's keys and values, [1, tokens, heads, head_dim]


class OuteNetwork:
    def __init__(
        self, checkpoint: Checkpoint, config: Config, choices: list[int], kernels: Kernels
    ) -> None:
        """There are logits only for `choices`: a thirtieth of the vocabulary."""
        text, weights = config.text, Weights(checkpoint, kernels.device)
        self._device = kernels.device
        head = weights.take("model.embed_tokens.weight", text.vocab_size, text.hidden_size)
        self.embed = Table(head, kernels)
        if _HEAD in weights or not config.is_tied:
            head = weights.take(_HEAD, text.vocab_size, text.hidden_size)
        self._head = kernels.linear(head[choices], None)
        del head
        self.hidden = Decoder("model", text, weights, kernels, is_qwen2=True)
        weights.check_all_taken()
        self.prefix = lru_cache(_MAX_PREFIXES)(self._prefix)

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(hidden).float()

    def read_prompt(self, prompt: Prompt, cache: SlotCache, slot: int) -> Tensor:
        """The logits [1, choices] of the reply's first token.

        Only the speaker's words are shared. The speaker's codes come after the new words and
        attend to them, so their keys and values differ from one request to the next.
        """
        hidden, memory = self._read(prompt.own, self.prefix(prompt.shared))
        slots = upload([slot], self._device)
        positions = torch.arange(prompt.length, device=self._device)[None]
        for layer, (keys, values) in enumerate(memory):
            cache.write(layer, slots, positions, keys, values)
        return self.logits(hidden[:, -1])

    def _prefix(self, tokens: tuple[int, ...]) -> Memory:
        return self._read(tokens, [])[1]

    def _read(self, tokens: Sequence[int], before: Memory) -> tuple[Tensor, Memory]:
        start = before[0][0].shape[1] if before else 0
        memory: Memory = []

        def attend(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            if before:
                keys = torch.cat([before[layer][0], keys], 1)
                values = torch.cat([before[layer][1], values], 1)
                # Blank queries make it square. That costs less than a mask, which skips nothing.
                queries = functional.pad(queries, (0, 0, 0, 0, start, 0))
            memory.append((keys.contiguous(), values.contiguous()))  # and not the queries' storage
            return attend_causally(queries, keys, values)[:, start:]

        x = self.embed(upload([tokens], self._device))
        positions = torch.arange(start, start + len(tokens), device=self._device)[None]
        return self.hidden(x, positions, attend), memory
