"""The sizes of a checkpoint, and what all of OuteTTS 0.2 have in common. Imports no torch."""

from dataclasses import dataclass

from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import ModelError
from speechmill_models.families.causal.config import TextConfig, read_sizes

SAMPLE_RATE = 24_000
SAMPLES_PER_CODE = 320
CODES_PER_SECOND = SAMPLE_RATE // SAMPLES_PER_CODE
CODEBOOK_SIZE = 4096  # the tokenizer has four more codes, which no codec can decode
CONTEXT = 4096  # the tokens that it was trained on; config.json still has Qwen's figure
REPETITION_PENALTY = 1.1

_GENERATION = "generation_config.json"
_TEMPERATURE, _TOP_K = 0.1, 50  # the makers set the first, and leave the second to transformers


@dataclass(frozen=True)
class Config:
    text: TextConfig
    is_tied: bool
    sampling: Sampling

    @classmethod
    def read(cls, checkpoint: Checkpoint) -> "Config":
        given, file = checkpoint.read_json(CONFIG), CONFIG
        try:
            rope = dict(given.get("rope_parameters") or given.get("rope_scaling") or {})
            kinds = {
                "model_type": (given["model_type"], "qwen2"),
                "hidden_act": (given.get("hidden_act", "silu"), "silu"),
                "rope_type": (rope.get("rope_type") or rope.get("type", "default"), "default"),
                "use_sliding_window": (given.get("use_sliding_window") or False, False),
            }
            for name, (kind, supported) in kinds.items():
                if kind != supported:
                    raise ValueError(f"{name} is {kind!r}; only {supported!r} is supported")
            size = given.get("head_dim") or given["hidden_size"] // given["num_attention_heads"]
            text = read_sizes(TextConfig, given | rope | {"head_dim": size})
            defaults = checkpoint.read_optional_json(file := _GENERATION)
            sampling = Sampling(
                _TEMPERATURE, defaults.get("top_p") or 1.0, top_k=defaults.get("top_k", _TOP_K) or 0
            )
        except KeyError as error:
            raise ModelError(f"model {checkpoint.name}: {file} lacks {error}") from error
        except (TypeError, ValueError, ZeroDivisionError) as error:
            raise ModelError(f"model {checkpoint.name}: {file}: {error}") from error
        return cls(text, bool(given.get("tie_word_embeddings")), sampling)
