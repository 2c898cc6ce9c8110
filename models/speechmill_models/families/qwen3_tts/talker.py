"""The tensors of the two language models, apart from their caches."""

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.causal.decoder import Decoder
from speechmill_models.families.causal.parts import Table
from speechmill_models.families.qwen3_tts.config import Config
from speechmill_models.families.qwen3_tts.prompt import Prompt
from speechmill_models.kernels.interface import Kernels, Linear


class Talker:
    def __init__(self, config: Config, weights: Weights, kernels: Kernels) -> None:
        num_codes, width = config.talker.vocab_size, config.talker.hidden_size
        num_tokens, text_width = config.sizes.text_vocab_size, config.sizes.text_hidden_size
        take, projection = weights.take, "talker.text_projection.linear_fc"
        self._text = Table(
            take("talker.model.text_embedding.weight", num_tokens, text_width), kernels
        )
        self._expand = _affine(f"{projection}1", text_width, text_width, weights, kernels)
        self._project = _affine(f"{projection}2", width, text_width, weights, kernels)
        self.codes = Table(take("talker.model.codec_embedding.weight", num_codes, width), kernels)
        self.decoder = Decoder("talker.model", config.talker, weights, kernels)
        head = take("talker.codec_head.weight", num_codes, width)
        self.head = kernels.linear(head, None)

    def embed(self, prompt: Prompt, vector: Tensor | None) -> tuple[Tensor, Tensor]:
        """The prompt and the queued text, each [positions, width]."""
        text = self._text(prompt.tokens + prompt.queued)
        text = self._project(functional.silu(self._expand(text)))
        x, queued = text.split([len(prompt.tokens), len(prompt.queued)])
        codes = self.codes(prompt.codes)
        if vector is not None:
            codes[prompt.vector_index] = vector
        x[-len(codes) :] += codes
        return x, queued


class Predictor:
    """Head j chooses code j + 1 of a frame, and table j embeds it."""

    def __init__(self, config: Config, weights: Weights, kernels: Kernels) -> None:
        name, sizes = "talker.code_predictor", config.predictor
        width, outer = sizes.hidden_size, config.talker.hidden_size
        groups = range(config.sizes.num_code_groups - 1)

        def take(part: str, columns: int) -> Tensor:
            return weights.take(f"{name}.{part}.weight", sizes.vocab_size, columns)

        self.tables = [Table(take(f"model.codec_embedding.{j}", outer), kernels) for j in groups]
        self.heads = [kernels.linear(take(f"lm_head.{j}", width), None) for j in groups]
        self.decoder = Decoder(f"{name}.model", sizes, weights, kernels)
        self._narrow = None
        if width != outer:
            self._narrow = _affine(
                f"{name}.small_to_mtp_projection", width, outer, weights, kernels
            )

    def inputs(self, *vectors: Tensor) -> Tensor:
        """Each [rows, the talker's width] -> [rows, tokens, width]"""
        x = torch.stack(vectors, 1)
        return self._narrow(x) if self._narrow else x


def _affine(name: str, outputs: int, inputs: int, weights: Weights, kernels: Kernels) -> Linear:
    weight = weights.take(f"{name}.weight", outputs, inputs)
    return kernels.linear(weight, weights.take(f"{name}.bias", outputs))
