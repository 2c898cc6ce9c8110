"""The sizes of one checkpoint, from either of the published layouts. Imports no torch.

No size has a default: with a wrong one, the weights would load and give garbage.
"""

from dataclasses import dataclass
from typing import Any

from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.families.causal.config import TextConfig, read_sizes
from speechmill_models.recognition import SAMPLES_PER_FRAME

MIN_SAMPLES = 8000  # shorter audio is padded with silence, which then counts as audio
FRAMES_PER_POSITION = 8

# Tensors are asked for by their original names. These are the names in the -hf layout.
_HF_PREFIXES = {
    "thinker.audio_tower.proj1.": "model.multi_modal_projector.linear_1.",
    "thinker.audio_tower.proj2.": "model.multi_modal_projector.linear_2.",
    "thinker.audio_tower.": "model.audio_tower.",
    "thinker.model.": "model.language_model.",
}


@dataclass(frozen=True)
class AudioConfig:
    num_mel_bins: int
    d_model: int
    encoder_layers: int
    encoder_attention_heads: int
    encoder_ffn_dim: int
    output_dim: int
    downsample_hidden_size: int
    n_window: int  # half of the frames that are convolved together
    n_window_infer: int  # the frames that attend to each other


@dataclass(frozen=True)
class Config:
    audio: AudioConfig
    text: TextConfig
    audio_token: int
    is_tied: bool
    num_classes: int  # of an aligner's head; 0 for a recogniser
    prefixes: dict[str, str]

    @classmethod
    def read(cls, checkpoint: Checkpoint) -> "Config":
        try:
            return cls._parse(checkpoint.read_json(CONFIG))
        except KeyError as error:
            raise ModelError(f"model {checkpoint.name}: config.json lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise ModelError(f"model {checkpoint.name}: config.json: {error}") from error

    @classmethod
    def _parse(cls, whole: dict[str, Any]) -> "Config":
        config = whole.get("thinker_config", whole)
        audio, text = dict(config["audio_config"]), dict(config["text_config"])
        rope = text.get("rope_parameters") or text.get("rope_scaling") or {}
        kinds = {
            "activation_function": (audio.get("activation_function", "gelu"), "gelu"),
            "hidden_act": (text.get("hidden_act", "silu"), "silu"),
            "rope_type": (rope.get("rope_type", "default"), "default"),
            "use_sliding_window": (text.get("use_sliding_window") or False, False),
        }
        for name, (given, supported) in kinds.items():
            if given != supported:
                raise ValueError(f"{name} is {given!r}; only {supported!r} is supported")
        if config is not whole:
            num_classes, prefixes = config.get("classify_num") or 0, {}
        else:
            is_aligner = "Qwen3ASRForTokenClassification" in (whole.get("architectures") or [])
            num_classes = len(whole["id2label"]) if is_aligner else 0
            prefixes = _HF_PREFIXES | {"thinker.lm_head.": "score." if is_aligner else "lm_head."}
        return cls(
            audio=read_sizes(AudioConfig, audio),
            text=read_sizes(TextConfig, text | rope),
            audio_token=int(config["audio_token_id"]),
            is_tied=bool(config.get("tie_word_embeddings") or text.get("tie_word_embeddings")),
            num_classes=num_classes,
            prefixes=prefixes,
        )


def num_positions(num_samples: int, n_window: int) -> int:
    """Each chunk of frames is convolved alone, and rounds up: 100 frames give 13 positions."""
    num_chunks, rest = divmod(max(num_samples, MIN_SAMPLES) // SAMPLES_PER_FRAME, 2 * n_window)
    return num_chunks * -(-2 * n_window // FRAMES_PER_POSITION) + -(-rest // FRAMES_PER_POSITION)
