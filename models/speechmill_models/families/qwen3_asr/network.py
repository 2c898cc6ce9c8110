"""All the tensors of a recogniser or an aligner."""

from torch import Tensor

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.families.causal.decoder import Decoder
from speechmill_models.families.causal.parts import Table
from speechmill_models.families.qwen3_asr.config import Config
from speechmill_models.families.qwen3_asr.encoder import Encoder
from speechmill_models.kernels.interface import Kernels

_HEAD = "thinker.lm_head.weight"


class Qwen3AsrNetwork:
    can_capture = True

    def __init__(self, checkpoint: Checkpoint, config: Config, kernels: Kernels) -> None:
        text, weights = config.text, Weights(checkpoint, kernels.device)
        weights.rename(config.prefixes)
        self.heads = text.num_hidden_layers, text.num_key_value_heads, text.head_dim
        table = weights.take("thinker.model.embed_tokens.weight", text.vocab_size, text.hidden_size)
        self.embed = Table(table, kernels)
        head = self.embed.rows
        if _HEAD in weights or config.num_classes or not config.is_tied:
            head = weights.take(_HEAD, config.num_classes or text.vocab_size, text.hidden_size)
        self._head = kernels.linear(head, None)
        del head, table
        self.listen = Encoder(config.audio, weights, kernels)
        self.hidden = Decoder("thinker.model", text, weights, kernels)
        weights.check_all_taken()

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(hidden).float()
